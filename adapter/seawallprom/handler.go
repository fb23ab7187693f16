package seawallprom

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/common/expfmt"

	"github.com/seawall-go/seawall/adapter/internal/series"
	"github.com/seawall-go/seawall/feed"
)

// chunkBytes is the size of each write, for which a scraper has limit.FeedStall.
const chunkBytes = 64 << 10

// Handler serves the metrics of source and no others, as text or protocol buffers, whichever the scraper
// asks for. For a fleet it takes ?cluster=NAME.
//
// It is several times quicker than a registry, and streams its answer, so its memory does not grow with
// the number of series. A scraper that stops reading is disconnected.
func Handler(source feed.Source) http.Handler {
	return &handler{families: series.Of(source), scrapes: newScrapes(source)}
}

type handler struct {
	families []series.Family
	scrapes  *scrapes
	buffers  sync.Pool
}

// buffers are those of one response.
type buffers struct {
	plain, compressed *bufio.Writer
	gzip              *gzip.Writer
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cluster := r.URL.Query().Get("cluster")
	s, err := h.scrapes.begin(w, cluster)
	switch {
	case errors.Is(err, errNoCluster):
		http.Error(w, fmt.Sprintf("seawall: there is no cluster %.40q", cluster), http.StatusNotFound)
		return
	case err != nil:
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer s.end()

	format := expfmt.NegotiateAccept(r.Header, expfmt.NewFormat(expfmt.TypeTextPlain), expfmt.NewFormat(expfmt.TypeProtoDelim))
	write := writeText
	if format.FormatType() == expfmt.TypeProtoDelim {
		write = writeProto
	}
	w.Header().Set("Content-Type", string(format))
	w.Header().Set("Vary", "Accept, Accept-Encoding")
	b, _ := h.buffers.Get().(*buffers)
	if b == nil {
		b = &buffers{plain: bufio.NewWriterSize(nil, chunkBytes), compressed: bufio.NewWriterSize(nil, chunkBytes)}
		b.gzip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for a wrong level
	}
	defer h.buffers.Put(b)
	compress := acceptsGzip(r.Header)
	if compress {
		w.Header().Set("Content-Encoding", "gzip")
	}

	finish := b.open(s, compress)
	defer finish()
	for i := range h.families {
		if f := &h.families[i]; hasPoints(f, s.report) && write(b.plain, f, s.report) != nil {
			return // the connection is broken
		}
	}
}

// open connects b.plain to w. Finishing ignores errors, which mean that the scraper has gone.
func (b *buffers) open(w io.Writer, compress bool) (finish func()) {
	if compress {
		b.compressed.Reset(w)
		b.gzip.Reset(b.compressed)
		w = b.gzip
	}
	b.plain.Reset(w)
	return func() {
		_ = b.plain.Flush()
		if compress {
			_ = b.gzip.Close()
			_ = b.compressed.Flush()
		}
		b.plain.Reset(nil) // or the pool would keep the report alive
		b.compressed.Reset(nil)
	}
}

func hasPoints(f *series.Family, report *feed.Report) bool {
	for range f.Points(report) {
		return true
	}
	return false
}

func acceptsGzip(h http.Header) bool {
	for coding := range strings.SplitSeq(h.Get("Accept-Encoding"), ",") {
		name, weight, _ := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q=")
		if name == "gzip" {
			return weight == "" || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}
