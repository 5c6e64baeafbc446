package main

import (
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"
)

// cut relays connections to a proxy, and ends each as a firewall would.
// `how` is "reset" or "close". `when` is "hello", a number of bytes for the client, or a quiet duration.
func cut(address, proxy, how, when string) {
	listener, err := net.Listen("tcp", address)
	check(err)
	for {
		client, err := listener.Accept()
		check(err)
		go relay(client.(*net.TCPConn), proxy, how, when)
	}
}

func relay(client *net.TCPConn, proxy, how, when string) {
	const tlsHandshake = 0x16
	upstream, err := net.Dial("tcp", proxy)
	check(err)
	end := func() {
		if how == "reset" {
			_ = client.SetLinger(0)
		}
		client.Close()
		upstream.Close()
	}
	var lastActive atomic.Int64
	lastActive.Store(time.Now().UnixNano())
	if quiet, err := time.ParseDuration(when); err == nil {
		go func() {
			for time.Since(time.Unix(0, lastActive.Load())) < quiet {
				time.Sleep(10 * time.Millisecond)
			}
			end()
		}()
	}

	go func() {
		defer upstream.Close()
		buffer := make([]byte, 32<<10)
		for {
			length, err := client.Read(buffer)
			if err != nil {
				return
			}
			if when == "hello" && buffer[0] == tlsHandshake {
				end()
				return
			}
			lastActive.Store(time.Now().UnixNano())
			_, _ = upstream.Write(buffer[:length])
		}
	}()

	answers := io.Reader(activeReader{upstream, &lastActive})
	limit, err := strconv.ParseInt(when, 10, 64)
	if err != nil {
		_, _ = io.Copy(client, answers)
		client.Close()
		return
	}
	if _, err := io.CopyN(client, answers, limit); err == nil {
		end()
	}
	client.Close()
}

// activeReader notes the time of each read.
type activeReader struct {
	reader     io.Reader
	lastActive *atomic.Int64
}

func (active activeReader) Read(buffer []byte) (int, error) {
	length, err := active.reader.Read(buffer)
	active.lastActive.Store(time.Now().UnixNano())
	return length, err
}
