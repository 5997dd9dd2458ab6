package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// A Certificate is self-signed for 127.0.0.1 and localhost. It is its own
// authority, and serves servers and clients alike.
type Certificate struct {
	CertFile string // PEM; also the CA file to trust
	KeyFile  string // PEM

	bundleFile string // the key and the certificate together, as Java wants them
	pair       tls.Certificate
}

// Config returns a client configuration that trusts and presents the
// certificate. It is nil for a nil certificate.
func (c *Certificate) Config() *tls.Config {
	if c == nil {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AddCert(c.pair.Leaf)
	return &tls.Config{RootCAs: roots, ServerName: loopback, Certificates: []tls.Certificate{c.pair}}
}

func (c *Cluster) certificate() (*Certificate, error) {
	certPEM, keyPEM, err := selfSign()
	if err != nil {
		return nil, err
	}
	dir, err := c.Dir("tls")
	if err != nil {
		return nil, err
	}
	var cert Certificate
	var errs [4]error
	files := site{dir: dir}
	cert.CertFile, errs[0] = files.write("cert.pem", string(certPEM))
	cert.KeyFile, errs[1] = files.write("key.pem", string(keyPEM))
	cert.bundleFile, errs[2] = files.write("bundle.pem", string(keyPEM), string(certPEM))
	cert.pair, errs[3] = tls.X509KeyPair(certPEM, keyPEM)
	return &cert, errors.Join(errs[:]...)
}

func selfSign() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "localhost"},
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.ParseIP(loopback)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(0, 1, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), err
}
