package bed

import (
	"io"
	"net"
	"sync"
)

// relay forwards TCP connections from a loopback port to the API server, and can be cut.
type relay struct {
	listener net.Listener
	target   string

	mu   sync.Mutex
	cut  bool
	open map[net.Conn]struct{}
}

func startRelay(target string) (*relay, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener, target: target, open: map[net.Conn]struct{}{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.forward(conn)
		}
	}()
	return r, nil
}

// forward ignores errors: to the client, each of them is a closed connection.
func (r *relay) forward(conn net.Conn) {
	defer r.drop(conn)
	if !r.admit(conn) {
		return
	}
	upstream, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(upstream, conn)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(conn, upstream)
}

func (r *relay) admit(conn net.Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[conn] = struct{}{}
	return !r.cut
}

func (r *relay) drop(conn net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, conn)
	_ = conn.Close()
}

func (r *relay) setCut(cut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = cut
	if cut {
		for conn := range r.open {
			_ = conn.Close()
		}
	}
}

func (r *relay) close() error {
	r.setCut(true)
	return r.listener.Close()
}
