package main

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// progress counts checks for someone who waits. A quick run prints nothing.
type progress struct {
	done          atomic.Int64
	stop, stopped chan struct{}
}

// newProgress rewrites one line on a terminal, and elsewhere adds a line now and then.
func newProgress(w io.Writer, total int) *progress {
	p := &progress{stop: make(chan struct{}), stopped: make(chan struct{})}
	interval, end, erase := 5*time.Second, "\n", ""
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		interval, end, erase = 500*time.Millisecond, "\r", "\x1b[K"
	}
	go func() {
		defer close(p.stopped)
		for {
			select {
			case <-time.After(interval):
				fmt.Fprintf(w, "Made %d of %d checks%s", p.done.Load(), total, end)
			case <-p.stop:
				fmt.Fprint(w, erase)
				return
			}
		}
	}()
	return p
}

func (p *progress) step() { p.done.Add(1) }

func (p *progress) close() {
	close(p.stop)
	<-p.stopped
}
