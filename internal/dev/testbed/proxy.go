package testbed

import (
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// A Proxy forwards TCP on loopback, and breaks connections on request.
type Proxy struct {
	mu    sync.Mutex
	links map[*link]struct{}
}

type link struct {
	client, server net.Conn
	stalled        atomic.Bool
}

// NewProxy points config at a new proxy for its server, which lasts as long as the test.
func NewProxy(t testing.TB, config *rest.Config) *Proxy {
	t.Helper()
	server, err := url.Parse(config.Host)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	config.Host = "https://" + listener.Addr().String()

	p, accepting := &Proxy{links: map[*link]struct{}{}}, make(chan struct{})
	go func() {
		defer close(accepting)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l := &link{client: client}
			if l.server, err = net.Dial("tcp", server.Host); err != nil {
				_ = client.Close()
				continue
			}
			p.mu.Lock()
			p.links[l] = struct{}{}
			p.mu.Unlock()
			go l.forward(l.client, l.server)
			go l.forward(l.server, l.client)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		p.Reset()
	})
	return p
}

func (l *link) forward(from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err == nil && !l.stalled.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// Reset ends every open connection with a TCP reset.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		_ = l.client.(*net.TCPConn).SetLinger(0)
		_, _ = l.client.Close(), l.server.Close()
	}
	clear(p.links)
}

// Stall makes every open connection drop its data, without telling either end.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.stalled.Store(true)
	}
}
