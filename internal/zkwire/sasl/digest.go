// Package sasl has the two mechanisms by which ZooKeeper authenticates a client.
// Neither protects what follows on the connection: TLS does that.
package sasl

import (
	"context"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"fmt"
	"strings"
	"unicode"

	"github.com/ticketlock/ticketlock/internal/zkwire"
)

// The names that every ZooKeeper uses in DIGEST-MD5.
const (
	digestRealm = "zk-sasl-md5"
	digestURI   = "zookeeper/" + digestRealm
)

var (
	errNoSASL   = fmt.Errorf("%w: the server is not set up for SASL", zkwire.ErrAuthFailed)
	errImpostor = fmt.Errorf("%w: the server did not prove who it is", zkwire.ErrAuthFailed)
)

// DigestMD5 proves a user's password, as RFC 2831 describes.
type DigestMD5 struct{ User, Password string }

// Authenticate implements [zkwire.Mechanism].
func (m DigestMD5) Authenticate(_ context.Context, _ string, exchange func([]byte) ([]byte, error)) error {
	challenge, err := exchange(nil)
	if err != nil {
		return err
	}
	_, nonce, found := strings.Cut(","+string(challenge), `,nonce="`)
	if !found {
		return errNoSASL
	}
	nonce, _, _ = strings.Cut(nonce, `"`)
	clientNonce := rand.Text()
	user := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(m.User)
	answer, err := exchange(fmt.Appendf(nil,
		`charset=utf-8,username="%s",realm="%s",nonce="%s",nc=00000001,cnonce="%s",digest-uri="%s",qop=auth,response=%s`,
		user, digestRealm, nonce, clientNonce, digestURI, m.proof("AUTHENTICATE", nonce, clientNonce)))
	if err == nil && !hmac.Equal(answer, []byte("rspauth="+m.proof("", nonce, clientNonce))) {
		return errImpostor
	}
	return err
}

// proof is the client's response or, without a method, the server's.
func (m DigestMD5) proof(method, nonce, clientNonce string) string {
	sum := func(format string, parts ...any) []byte {
		digest := md5.Sum(fmt.Appendf(nil, format, parts...))
		return digest[:]
	}
	secret := sum("%s:%s:%s", latin1(m.User), digestRealm, latin1(m.Password))
	session := sum("%s:%s:%s", secret, nonce, clientNonce)
	request := sum("%s:%s", method, digestURI)
	return fmt.Sprintf("%x", sum("%x:%s:00000001:%s:auth:%x", session, nonce, clientNonce, request))
}

// latin1 encodes text as the RFC wants it hashed: in ISO 8859-1 if it fits, and otherwise in UTF-8.
func latin1(text string) []byte {
	var narrow []byte
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return []byte(text)
		}
		narrow = append(narrow, byte(r))
	}
	return narrow
}
