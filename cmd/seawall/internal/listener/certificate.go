package listener

import (
	"crypto/tls"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A Certificate is a key pair that follows its files. It is safe for concurrent use.
type Certificate struct {
	certFile, keyFile string
	log               *slog.Logger
	reloading         rate.Sometimes
	problem           string // the last that was logged; guarded by reloading
	current           atomic.Pointer[tls.Certificate]
}

// LoadCertificate reads a certificate chain and its key from PEM files.
func LoadCertificate(certFile, keyFile string, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile, log: log, reloading: rate.Sometimes{Interval: time.Second}}
	return c, c.load()
}

func (c *Certificate) load() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err == nil {
		c.current.Store(&pair)
	}
	return err
}

// Get returns the pair as its files had it a second ago at most. While they are bad or do not match, as
// between the writes of a renewal, it returns the last good pair.
func (c *Certificate) Get() *tls.Certificate {
	c.reloading.Do(func() {
		if err := c.load(); err == nil {
			c.problem = ""
		} else if err.Error() != c.problem {
			c.problem = err.Error()
			c.log.Error("certificate refused, so the last good one stays", "file", c.certFile, "error", err)
		}
	})
	return c.current.Load()
}
