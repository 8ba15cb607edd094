package listwatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// A Verdict is a failure that trying again will not mend, until someone changes something.
type Verdict int

const (
	// NoVerdict is a failure that may pass, such as a 429, a 5xx or a broken connection.
	NoVerdict Verdict = iota
	// Denied is a 403.
	Denied
	// Unserved is a 404: the server does not have the resource.
	Unserved
	// Unloadable is a request that the server finds invalid, or an answer that cannot be decoded or stored.
	Unloadable
)

// A Failure is a failed attempt.
type Failure struct {
	Err error
	// Verdict is set once the failure is confirmed.
	Verdict Verdict
	// Widespread marks a denial that places which used to work met too, as when a role is missing.
	Widespread bool
}

// A PublicError is a passing failure whose text quotes no object, so that anyone may see it.
type PublicError string

func (p PublicError) Error() string { return string(p) }

// Failures that have no error of the server's.
const (
	ErrNoAnswer     = PublicError("the server has not answered")
	ErrReconnecting = PublicError("waiting to reconnect")
	errShortWatch   = PublicError("the connection closed at once")
)

// An Error is a failed list or watch.
type Error struct {
	Verb string
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Public describes an error without the words of a server or a decoder. Those can quote an object, even one
// of another namespace: a failing conversion webhook stops the server's cache for the whole resource.
func Public(err error) string {
	var (
		public    PublicError
		status    apierrors.APIStatus
		transport *url.Error
		network   net.Error
	)
	switch {
	case errors.As(err, &public):
		return public.Error()
	case errors.As(err, &status):
		code := int(status.Status().Code)
		return fmt.Sprintf("the server answered %d %s", code, http.StatusText(code))
	case errors.As(err, &transport):
		return transport.Err.Error()
	case errors.As(err, &network):
		return network.Error()
	case isBrokenConnection(err):
		return "the connection broke"
	default:
		return "an object cannot be decoded or stored"
	}
}

// classify returns the verdict that an error becomes if it is confirmed.
func classify(err error) Verdict {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		if errors.As(err, new(PublicError)) || isBrokenConnection(err) {
			return NoVerdict
		}
		return Unloadable
	}
	switch status.Status().Code {
	case http.StatusForbidden:
		return Denied
	case http.StatusNotFound:
		return Unserved
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnprocessableEntity:
		return Unloadable
	default:
		return NoVerdict
	}
}

func isBrokenConnection(err error) bool {
	return errors.As(err, new(net.Error)) || errors.Is(err, context.Canceled) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.As(err, new(http2.StreamError)) || errors.As(err, new(http2.GoAwayError)) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// isExpired reports whether the server no longer has the history that a request needs.
func isExpired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }
