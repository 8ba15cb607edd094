package listwatch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWindowFollowsTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w window
		var tickets []*ticket
		for range 5000 {
			tickets = append(tickets, w.enter())
		}
		finish := func(attempts int, took time.Duration) {
			for _, ticket := range tickets[:attempts] {
				<-ticket.admitted // in order of arrival
				w.succeeded(took)
				w.leave(ticket)
			}
			tickets = tickets[attempts:]
		}
		assert.Equal(t, initialWindow, w.inFlight)
		finish(initialWindow, 50*time.Millisecond)
		assert.Greater(t, w.inFlight, 2*initialWindow, "the time goes on the network")

		grown := w.size
		w.overloaded()
		w.overloaded()
		assert.Equal(t, grown/2, w.size, "failures that come together count once")
		finish(1000, time.Second)
		assert.Equal(t, steadyWindow, w.inFlight, "the time goes on a queue")

		w.leave(tickets[len(tickets)-1])
		w.leave(tickets[len(tickets)-1])
		assert.Equal(t, steadyWindow, w.inFlight, "a ticket that was never admitted frees nothing")
	})
}
