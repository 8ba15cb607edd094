package listwatch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// A server that ignores the request for a streaming list never marks the list's end.
const streamSilence = 10 * time.Second

// errCannotStream asks for a plain list.
var errCannotStream = errors.New("the list cannot be streamed")

// stream lists through a watch, and leaves that watch open.
func (l *Loop) stream(ctx context.Context) error {
	read := l.beginRead()
	open, err := l.watch(ctx, metav1.ListOptions{
		ResourceVersion: read.floor, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, SendInitialEvents: ptr.To(true),
	})
	if err != nil {
		return l.streamFailure(err)
	}
	if l.Kind.Request() == nil {
		open.stop() // a fake client, which would never mark the list's end
		l.Kind.cannotStream.Store(true)
		return errCannotStream
	}
	objects, version, err := l.initialEvents(ctx, open)
	if err == nil {
		err = l.finishRead(read, objects, version)
	}
	if err != nil {
		open.stop()
		return err
	}
	l.open = open
	return nil
}

func (l *Loop) initialEvents(ctx context.Context, open *openWatch) (objects []runtime.Object, version string, _ error) {
	for timer := time.NewTimer(streamSilence); ; timer.Reset(streamSilence) {
		var event watch.Event
		select {
		case event = <-open.ResultChan():
		case <-ctx.Done():
		case <-timer.C:
			l.Kind.cannotStream.Store(true)
		}
		if ctx.Err() != nil {
			return nil, "", ctx.Err()
		}
		switch event.Type {
		case watch.Added:
			objects = append(objects, event.Object)
		case watch.Error:
			return nil, "", l.streamFailure(&Error{"watch", apierrors.FromObject(event.Object)})
		default:
			end, err := meta.Accessor(event.Object)
			if event.Type != watch.Bookmark || err != nil || end.GetAnnotations()[metav1.InitialEventsAnnotationKey] != "true" {
				return nil, "", errCannotStream
			}
			return objects, end.GetResourceVersion(), nil
		}
	}
}

// streamFailure returns errCannotStream if a plain list may do better. After a 429, that would only add to the load.
func (l *Loop) streamFailure(err error) error {
	switch verdict := classify(err); {
	case verdict == Unloadable:
		l.Kind.cannotStream.Store(true)
		return errCannotStream
	case verdict != NoVerdict, apierrors.IsTooManyRequests(err), apierrors.IsUnauthorized(err), isBrokenConnection(err):
		return err
	default:
		return errCannotStream
	}
}
