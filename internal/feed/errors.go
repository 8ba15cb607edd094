package feed

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsinformer/nsinformer/internal/store"
)

// Plain is an error whose text is known to quote no object.
type Plain string

func (p Plain) Error() string { return string(p) }

const (
	errShortWatch   = Plain("the connection closed at once")
	errReconnecting = Plain("waiting to reconnect")
)

// An Error is a failed list or watch. Its text quotes no object's contents.
type Error struct {
	Verb string
	Err  error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	var (
		object    *store.ObjectError
		status    apierrors.APIStatus
		plain     Plain
		transport *url.Error
		network   net.Error
	)
	switch {
	case errors.As(e.Err, &object):
		return object.Error()
	case errors.As(e.Err, &status) && status.Status().Code != http.StatusInternalServerError:
		return status.Status().Message
	case status != nil:
		// Failures to convert or decode, which quote objects, are internal errors.
		return "an internal error, or an object that cannot be decoded"
	case errors.As(e.Err, &plain):
		return plain.Error()
	case errors.As(e.Err, &transport):
		return transport.Err.Error()
	case errors.As(e.Err, &network):
		return network.Error()
	default:
		return fmt.Sprintf("the answer cannot be read (%T)", e.Err)
	}
}

// Cause returns what is behind a feed's error, whose text may quote an object.
func Cause(err error) error {
	if object := (*store.ObjectError)(nil); errors.As(err, &object) {
		return fmt.Errorf("%w: %w", object, object.Err)
	} else if request := (*Error)(nil); errors.As(err, &request) {
		return request.Err
	}
	return err
}

// isExpired reports whether the server can no longer, or not yet, serve a resource version.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}
