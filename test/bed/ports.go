package bed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

// reservePort returns a loopback address that stays free while a manager restarts. Its port lies below the range that
// the kernel gives to outgoing connections, and holding the UDP port of the same number keeps other beds off it.
func (b *Bed) reservePort() (*net.TCPAddr, error) {
	const first, count, attempts = 20000, 12000, 100
	var err error
	for range attempts {
		address := &net.TCPAddr{IP: net.ParseIP(loopback), Port: first + rand.IntN(count)}
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", address.String()); err != nil {
			continue
		}
		if err = tryListen(address.String()); err == nil {
			b.onStop(claim.Close)
			return address, nil
		}
		err = errors.Join(err, claim.Close())
	}
	return nil, fmt.Errorf("finding a free port: %w", err)
}

// listensEverywhere reports whether a port is taken on a second loopback address, as a wildcard listener takes it.
func listensEverywhere(port int) bool {
	return errors.Is(tryListen(net.JoinHostPort("127.0.0.2", strconv.Itoa(port))), syscall.EADDRINUSE)
}

func tryListen(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
