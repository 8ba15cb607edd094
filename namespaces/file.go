package namespaces

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nsinformer/nsinformer/internal/listwatch"
)

const (
	filePoll = time.Second
	// fileSettle is how long new content must stay the same, so that half a write is not taken for the whole.
	fileSettle = 250 * time.Millisecond
)

// File wants what a file lists, in the syntax of [Parse], and notices a change within about
// a second. The file may be a mounted ConfigMap. While it is missing, blank or malformed,
// that is a problem and the last good set stands; "[]" means none.
//
// Globs and regexes in the file are resolved by [Discover], with the options.
// For plain names, config may be nil.
func File(config *rest.Config, path string, options ...DiscoveryOption) Source {
	if path == "" {
		return invalid{errors.New("the path of the namespaces file is empty")}
	}
	if config != nil {
		config = rest.CopyConfig(config)
	}
	return file{config, path, options}
}

type file struct {
	config  *rest.Config
	path    string
	options []DiscoveryOption
}

func (file) Validate() error { return nil }

// Watch polls, which unlike notifications follows any swap of symlinks or directories, on any file system.
func (f file) Watch(ctx context.Context, report func(Change)) {
	l := newTextList(f.config, f.options, fmt.Sprintf("file %q", f.path), report)
	defer func() { l.stop() }()
	type reading struct{ text, failure string }
	var previous, taken *reading
	for pause := time.Duration(0); listwatch.Sleep(ctx, pause); {
		text, err := f.read()
		now := reading{text, fmt.Sprint(err)}
		pause = filePoll
		switch {
		case taken != nil && now == *taken:
		case previous != nil && now == *previous:
			taken = &now
			l.update(ctx, text, err)
		default:
			pause = fileSettle
		}
		previous = &now
	}
}

func (f file) read() (string, error) {
	// Opening a pipe would block, and reading it again would find it empty.
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("not a regular file: for a mounted ConfigMap, add the key to the path")
	}
	opened, err := os.Open(f.path)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	content, err := io.ReadAll(io.LimitReader(opened, maxText+1))
	return string(content), err
}
