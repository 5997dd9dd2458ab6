package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
)

func tlsParameters() []string { return []string{"tls_ca", "tls_cert", "tls_key", "tls_server_name"} }

// tlsConfig returns nil for a URL that does not ask for TLS.
func tlsConfig(secure bool, secureScheme string, query url.Values) (*tls.Config, error) {
	if !secure {
		if slices.ContainsFunc(tlsParameters(), query.Has) {
			return nil, fmt.Errorf("the tls parameters need the scheme %s://", secureScheme)
		}
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: query.Get("tls_server_name")}
	var err error
	if query.Has("tls_ca") {
		if config.RootCAs, err = LoadAuthorities(query.Get("tls_ca")); err != nil {
			return nil, fmt.Errorf("tls_ca: %w", err)
		}
	}
	if query.Has("tls_cert") != query.Has("tls_key") {
		return nil, errors.New("tls_cert and tls_key must be given together")
	}
	if query.Has("tls_cert") {
		pair, err := tls.LoadX509KeyPair(query.Get("tls_cert"), query.Get("tls_key"))
		if err != nil {
			return nil, fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// LoadAuthorities reads the certificates to trust from a PEM file.
func LoadAuthorities(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
