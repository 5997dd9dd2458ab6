package sasl

import (
	"context"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/ticketlock/ticketlock/internal/zkwire"
)

// noSecurityLayer is the bit by which both sides agree to authenticate only.
const noSecurityLayer = 1

// Authenticate implements [zkwire.Mechanism], by GSSAPI as RFC 4752 describes.
// We present a ticket; the server offers security layers, under the ticket's key;
// and we choose none.
func (k *Kerberos) Authenticate(ctx context.Context, host string, exchange func([]byte) ([]byte, error)) error {
	t, err := k.ticketFor(ctx, host)
	if err != nil {
		return err
	}
	token, sequence, err := t.present()
	if err != nil {
		return fmt.Errorf("%w: present the Kerberos ticket: %w", zkwire.ErrAuthFailed, err)
	}
	offer, err := exchange(token)
	if zkwire.Permanent(err) {
		k.Close() // the ticket may be for a key that the server has replaced
	}
	if err != nil {
		return err
	}
	if token, err = t.choose(offer, sequence); err == nil {
		_, err = exchange(token)
	}
	return err
}

// present makes the first token (RFC 4121, section 4.1), and returns the
// sequence number of the next. The library's own would link in net/http.
func (t ticket) present() (token []byte, sequence uint64, err error) {
	authenticator, err := types.NewAuthenticator(t.realm, t.client)
	if err != nil {
		return nil, 0, err
	}
	checksum := make([]byte, 24) // the length of the channel bindings, which are zeros, and the flags
	binary.LittleEndian.PutUint32(checksum, 16)
	binary.LittleEndian.PutUint32(checksum[20:], gssapi.ContextFlagInteg)
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: checksum}
	request, err := messages.NewAPReq(t.Ticket, t.key, authenticator)
	if err != nil {
		return nil, 0, err
	}
	body, err := request.Marshal()
	if err != nil {
		return nil, 0, err
	}
	mechanism, err := asn1.Marshal(asn1.ObjectIdentifier(gssapi.OIDKRB5.OID()))
	if err != nil {
		return nil, 0, err
	}
	const isAPRequest = "\x01\x00"
	token, err = asn1.Marshal(asn1.RawValue{
		Class: asn1.ClassApplication, IsCompound: true, Bytes: slices.Concat(mechanism, []byte(isAPRequest), body),
	})
	return token, uint64(authenticator.SeqNumber), err
}

// choose answers the server's offer. Only a server that could open the ticket can have signed it.
func (t ticket) choose(offer []byte, sequence uint64) ([]byte, error) {
	if len(offer) == 0 {
		return nil, errNoSASL
	}
	var theirs gssapi.WrapToken
	if err := theirs.Unmarshal(offer, true); err != nil {
		return nil, fmt.Errorf("%w: the server's answer is not Kerberos with AES: %w", zkwire.ErrAuthFailed, err)
	}
	if signed, _ := theirs.Verify(t.key, keyusage.GSSAPI_ACCEPTOR_SEAL); !signed {
		return nil, errImpostor
	}
	if len(theirs.Payload) != 4 || theirs.Payload[0]&noSecurityLayer == 0 {
		return nil, fmt.Errorf("%w: the server wants a SASL security layer", zkwire.ErrAuthFailed)
	}
	ours := gssapi.WrapToken{EC: theirs.EC, SndSeqNum: sequence, Payload: []byte{noSecurityLayer, 0, 0, 0}}
	if err := ours.SetCheckSum(t.key, keyusage.GSSAPI_INITIATOR_SEAL); err != nil {
		return nil, err
	}
	return ours.Marshal()
}
