package listwatch

import (
	"sync"
	"time"
)

const (
	initialWindow = 100 // as many requests as one connection to the API server carries
	// Slow answers shrink the window to steadyWindow, and 429s and errors to smallestWindow.
	steadyWindow, smallestWindow = 16, 8
	// By default the server queues 300 requests of one user. Past that, the controller's own would get 429s too.
	largestWindow = 256
	// After a pause this long, what was learnt about the server is out of date.
	windowMemory = 5 * time.Second
)

// A window admits attempts in order of arrival, and limits how many are in flight. Like TCP's, it grows
// while answers come as fast as ever, which shows that time goes on the network and not in a queue.
type window struct {
	mu       sync.Mutex // guards the rest, and each ticket's state
	size     int
	inFlight int
	waiting  []*ticket
	fastest  time.Duration // of the successes since the last pause; zero before the first
	used     time.Time     // when a ticket was last given back
	halved   time.Time
}

// A ticket is a place in the queue, and then in the window.
type ticket struct {
	admitted chan struct{} // closed when the attempt may start
	state    ticketState
}

type ticketState uint8

const (
	queued ticketState = iota
	admitted
	returned
)

func (w *window) enter() *ticket {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inFlight == 0 && time.Since(w.used) > windowMemory {
		w.size, w.fastest = initialWindow, 0
	}
	t := &ticket{admitted: make(chan struct{})}
	w.waiting = append(w.waiting, t)
	w.admit()
	return t
}

// leave gives a ticket back, whether or not it was admitted. Further calls do nothing.
func (w *window) leave(t *ticket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.state == admitted {
		w.inFlight, w.used = w.inFlight-1, time.Now()
	}
	t.state = returned
	w.admit()
}

func (w *window) admit() {
	for len(w.waiting) > 0 && w.inFlight < w.size {
		t := w.waiting[0]
		w.waiting[0], w.waiting = nil, w.waiting[1:]
		if t.state == queued {
			t.state = admitted
			w.inFlight++
			close(t.admitted)
		}
	}
	if len(w.waiting) == 0 {
		w.waiting = nil // frees the array that a start has grown
	}
}

// crowded reports whether attempts are waiting for a place.
func (w *window) crowded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.waiting) > 0
}

// succeeded takes the time that a successful attempt took.
func (w *window) succeeded(took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fastest == 0 || took < w.fastest {
		w.fastest = took
	}
	switch {
	case w.size < steadyWindow:
		w.size++
	case took <= 2*w.fastest && len(w.waiting) > 0:
		w.size = min(w.size+2, largestWindow)
	case took > 3*w.fastest:
		w.size = max(w.size-1, steadyWindow)
	}
}

// broke takes a watch that has ended early. All the others may have too, and their server may be gone.
func (w *window) broke() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inFlight == 0 {
		w.size, w.fastest, w.used = steadyWindow, 0, time.Now()
	}
}

// overloaded halves the window. Attempts that were in flight together fail together, so those count once.
func (w *window) overloaded() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.halved) >= w.fastest {
		w.size, w.halved = max(w.size/2, smallestWindow), time.Now()
	}
}
