// Package connect reads URLs that may list several servers, and may ask for TLS.
//
//	scheme://[user:password@]host[:port][,host[:port]...][/path][?name=value&...]
//
// No error of this package quotes a password, or any part of a URL into which a
// badly escaped one could have spilled.
package connect

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const escapeHint = "write / ? # @ % in a password as %2F %3F %23 %40 %25"

var errUnknownParameter = errors.New("unknown parameter")

// URL is a parsed URL.
type URL struct {
	User, Password string
	Hosts          []string // as written: see [Addresses]
	Path           string
	Query          url.Values
	TLS            *tls.Config // nil unless the scheme is the secure one
}

// Parse reads a URL of the plain or the secure scheme. Besides the given
// parameters it knows tls_ca, tls_cert, tls_key and tls_server_name, and reads
// the files that they name.
func Parse(rawURL, plain, secure string, parameters ...string) (URL, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(rawURL), "://")
	if scheme = strings.ToLower(scheme); scheme != plain && scheme != secure {
		return URL{}, fmt.Errorf("it must begin with %s:// or %s://", plain, secure)
	}
	// The hosts are taken out first, because net/url accepts only one.
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest[:end], "@") + 1
	parsed, err := url.Parse(scheme + "://" + rest[:start] + "host" + rest[end:])
	if err != nil || strings.ContainsAny(rest[end:], "@#") {
		return URL{}, errors.New("it is malformed; " + escapeHint)
	}
	if strings.HasSuffix(rest[:end], ":") && strings.HasPrefix(rest[end:], "//") { // as in etcd://http://host
		return URL{}, errors.New("each server must be given as host or host:port, with no scheme of its own")
	}

	u := URL{User: parsed.User.Username(), Hosts: strings.Split(rest[start:end], ","), Path: parsed.Path}
	u.Password, _ = parsed.User.Password()
	if u.Query, err = parseQuery(parsed.RawQuery, slices.Concat(parameters, tlsParameters())); err != nil {
		return URL{}, err
	}
	u.TLS, err = tlsConfig(scheme == secure, secure, u.Query)
	return u, err
}

func parseQuery(rawQuery string, known []string) (url.Values, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, errors.New("its parameters are malformed; " + escapeHint)
	}
	for name, values := range query {
		switch {
		case len(values) > 1 || values[0] == "":
			return nil, errors.New("each parameter must be given once, as name=value")
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("%w %q; the known ones are %s", errUnknownParameter, name, strings.Join(known, ", "))
		}
	}
	return query, nil
}

// Addresses checks a list of host or host:port, and returns each as host:port.
func Addresses(hosts []string, defaultPort string) ([]string, error) {
	if len(hosts) == 0 {
		return nil, errors.New("no server is given")
	}
	addrs := make([]string, len(hosts))
	for i, host := range hosts {
		host = strings.TrimSpace(host)
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" || strings.ContainsAny(host, "/?#@") {
			return nil, errors.New("each server must be given as host or host:port")
		}
		if addrs[i], err = Address(u, defaultPort); err != nil {
			return nil, err
		}
	}
	return addrs, nil
}

// Address checks the port of a URL that has one host, and returns host:port.
func Address(u *url.URL, defaultPort string) (string, error) {
	port := cmp.Or(u.Port(), defaultPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", errors.New("a port must be between 1 and 65535")
	}
	return net.JoinHostPort(u.Hostname(), port), nil
}
