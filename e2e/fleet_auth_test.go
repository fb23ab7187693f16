package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// selfSigned writes a certificate that will do as an authority, a server on loopback and a client.
func selfSigned(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = "test"
	certBytes, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certBytes}))),
		writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})))
}

func TestNATSIsReachedWithTLSAndAnNkey(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	user, err := nkeys.CreateUser()
	require.NoError(t, err)
	public, _ := user.PublicKey()
	seed, _ := user.Seed()

	address := freeAddress(t)
	startNATS(t, address, "--config", writeFile(t, "nats.conf",
		fmt.Sprintf("tls { cert_file: %q, key_file: %q }\nauthorization { users: [{ nkey: %s }] }\n", cert, key, public)))
	nats := []string{"--nats", "tls://" + address, "--nats-ca", cert, "--nats-nkey", writeFile(t, "user.nk", string(seed))}
	startMember(t, "0", append(nats, "--nats-cluster", "web")...).call(1)
	startMember(t, "0", append(nats, "--nats-cluster", "other")...).call(10)
	awaitFleet(startSeawall(t, append([]string{"fleet", "--listen", "0", "--nats-cluster", "web"}, nats...)...), 1, 1)

	startMember(t, "0", nats[:4]...).await(`(?i)NATS is unavailable.*authorization violation`)
	output, err := runSeawall(t, append([]string{"override", "force", "pay"}, nats...)...)
	require.Error(t, err)
	assert.Contains(t, output, "no JetStream")
}

func TestNATSIsReachedWithAClientCertificateAndACredentialsFile(t *testing.T) {
	t.Parallel()
	identity := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		require.NoError(t, err)
		public, _ := pair.PublicKey()
		return pair, public
	}
	sign := func(claims jwt.Claims, signer nkeys.KeyPair) string {
		token, err := claims.Encode(signer)
		require.NoError(t, err)
		return token
	}
	operator, operatorID := identity(nkeys.PrefixByteOperator)
	account, accountID := identity(nkeys.PrefixByteAccount)
	user, userID := identity(nkeys.PrefixByteUser)
	seed, _ := user.Seed()
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	require.NoError(t, err)

	cert, key := selfSigned(t)
	address := freeAddress(t)
	startNATS(t, address, "--config", writeFile(t, "nats.conf", fmt.Sprintf(
		"tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true }\noperator: %[3]q\nresolver: MEMORY\nresolver_preload { %s: %q }\n",
		cert, key, sign(jwt.NewOperatorClaims(operatorID), operator), accountID, sign(jwt.NewAccountClaims(accountID), operator))))
	server := []string{"--nats", "tls://" + address, "--nats-ca", cert}
	withCert, withCreds := []string{"--nats-cert", cert, "--nats-key", key}, []string{"--nats-creds", writeFile(t, "user.creds", string(creds))}
	both := slices.Concat(server, withCert, withCreds)

	startMember(t, "0", both...).call(1)
	awaitFleet(startSeawall(t, append([]string{"fleet", "--listen", "0"}, both...)...), 1, 1)
	startMember(t, "0", slices.Concat(server, withCert)...).await(`(?i)NATS is unavailable.*authorization violation`)
	startMember(t, "0", slices.Concat(server, withCreds)...).await(`NATS is unavailable`)
}

func TestTheDemoJoinsAFleetAndObeysIt(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	startNATS(t, address, "--js", "--store_dir", t.TempDir())
	startSeawall(t, "demo", "--listen", "0", "--nats", address, "--nats-cluster", "shop")
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--nats", address)
	output, err := runSeawall(t, "override", "force", "sessions", "--nats", address)
	require.NoError(t, err, output)
	url := aggregator.url("fleet") + "/metrics?cluster=shop"
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, fetch(t, url), `seawall_breaker_state{command="sessions",state="forced_open"} 1`)
	}, patience, 4*poll)
}
