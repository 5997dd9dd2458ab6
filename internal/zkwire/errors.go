package zkwire

import (
	"errors"
	"fmt"
)

// Code is an error that ZooKeeper has a number for.
type Code int32

// The codes, as in ZooKeeper's KeeperException.
const (
	ErrSystem                  Code = -1
	ErrRuntimeInconsistency    Code = -2
	ErrDataInconsistency       Code = -3
	ErrConnectionLoss          Code = -4
	ErrMarshalling             Code = -5
	ErrUnimplemented           Code = -6
	ErrOperationTimeout        Code = -7
	ErrBadArguments            Code = -8
	ErrUnknownSession          Code = -12
	ErrNewConfigNoQuorum       Code = -13
	ErrReconfigInProgress      Code = -14
	ErrAPI                     Code = -100
	ErrNoNode                  Code = -101
	ErrNoAuth                  Code = -102
	ErrBadVersion              Code = -103
	ErrNoChildrenForEphemerals Code = -108
	ErrNodeExists              Code = -110
	ErrNotEmpty                Code = -111
	ErrSessionExpired          Code = -112
	ErrInvalidCallback         Code = -113
	ErrInvalidACL              Code = -114
	ErrAuthFailed              Code = -115
	ErrSessionMoved            Code = -118
	ErrNotReadOnly             Code = -119
	ErrEphemeralOnLocalSession Code = -120
	ErrNoWatcher               Code = -121
	ErrRequestTimeout          Code = -122
	ErrReconfigDisabled        Code = -123
	ErrAuthRequired            Code = -124
	ErrQuotaExceeded           Code = -125
	ErrThrottled               Code = -127
)

// ErrTooLarge means that a request was not sent, because it is over [MaxRequest].
var ErrTooLarge = errors.New("the request is too large for ZooKeeper")

// certainty is what an error tells of its request.
type certainty uint8

const (
	unknown   certainty = iota // it may have been applied
	rejected                   // it was not applied
	permanent                  // it was not, and will not be until an operator changes something
)

var codes = map[Code]struct {
	certainty
	text string
}{
	ErrSystem:                  {unknown, "the server failed"},
	ErrRuntimeInconsistency:    {unknown, "the server found an inconsistency"},
	ErrDataInconsistency:       {unknown, "the server's data is inconsistent"},
	ErrConnectionLoss:          {unknown, "the connection was lost"},
	ErrMarshalling:             {unknown, "the server could not process the request"},
	ErrUnimplemented:           {permanent, "the server does not know this request: it must be 3.6 or later"},
	ErrOperationTimeout:        {unknown, "the operation timed out"},
	ErrBadArguments:            {permanent, "the path or another argument is not valid"},
	ErrUnknownSession:          {unknown, "the server does not know the session"},
	ErrNewConfigNoQuorum:       {rejected, "the new configuration has no quorum"},
	ErrReconfigInProgress:      {rejected, "the ensemble is being reconfigured"},
	ErrAPI:                     {unknown, "the server reported a misuse"},
	ErrNoNode:                  {rejected, "the node does not exist"},
	ErrNoAuth:                  {permanent, "the node's ACL does not admit this client"},
	ErrBadVersion:              {rejected, "the node has another version"},
	ErrNoChildrenForEphemerals: {permanent, "an ephemeral node cannot have children"},
	ErrNodeExists:              {rejected, "the node exists"},
	ErrNotEmpty:                {rejected, "the node has children"},
	ErrSessionExpired:          {unknown, "the session has ended"},
	ErrInvalidCallback:         {permanent, "the callback is not valid"},
	ErrInvalidACL:              {permanent, "the server does not accept the ACL"},
	ErrAuthFailed:              {permanent, "authentication failed"},
	ErrSessionMoved:            {unknown, "the session has moved to another server"},
	ErrNotReadOnly:             {rejected, "the server is read-only"},
	ErrEphemeralOnLocalSession: {permanent, "a local session cannot have ephemeral nodes: the servers need localSessionsUpgradingEnabled=true"},
	ErrNoWatcher:               {rejected, "there is no such watch"},
	ErrRequestTimeout:          {unknown, "the request timed out"},
	ErrReconfigDisabled:        {permanent, "reconfiguration is disabled"},
	ErrAuthRequired:            {permanent, "the server requires SASL or other credentials, and has accepted none from this client"},
	ErrQuotaExceeded:           {permanent, "the path's quota is used up"},
	ErrThrottled:               {rejected, "the server is overloaded"},
}

func (c Code) Error() string {
	if known, ok := codes[c]; ok {
		return known.text
	}
	return fmt.Sprintf("ZooKeeper error %d", int32(c))
}

// Rejected reports whether err proves that its request changed nothing.
func Rejected(err error) bool { return certaintyOf(err) != unknown }

// Permanent reports whether err is a rejection that a second attempt would meet
// too: a matter of credentials, permissions, quotas, sizes or the server's settings.
func Permanent(err error) bool { return certaintyOf(err) == permanent }

func certaintyOf(err error) certainty {
	if errors.Is(err, ErrTooLarge) {
		return permanent
	}
	code, _ := errors.AsType[Code](err)
	return codes[code].certainty
}
