package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"path"
	"strconv"
	"time"
)

// site answers on port 80, and on port 443 in HTTP/1.1 and HTTP/2.
//
//	/bytes/N   a body of N bytes, with its length
//	/stream/N  the same, without its length
//	/wait/D    nothing for the duration D, and then an answer
//	/status/N  that status
//	/short/N   half of a body of N bytes
//	/v2/       a registry: see addRegistry
//
// A request with an Upgrade header gets 101 on any other path, and then an echo of what it sends.
func site(address, certificate, key string) {
	routes := http.NewServeMux()
	routes.HandleFunc("/", greet)
	routes.HandleFunc("/bytes/", func(writer http.ResponseWriter, request *http.Request) {
		writer.Header().Set("Content-Length", path.Base(request.URL.Path))
		sendZeros(writer, request)
	})
	routes.HandleFunc("/short/", func(writer http.ResponseWriter, request *http.Request) {
		writer.Header().Set("Content-Length", path.Base(request.URL.Path))
		_, _ = io.CopyN(writer, zeros{}, int64(lastNumber(request)/2))
	})
	addRegistry(routes)
	routes.HandleFunc("/stream/", sendZeros)
	routes.HandleFunc("/wait/", func(writer http.ResponseWriter, request *http.Request) {
		duration, _ := time.ParseDuration(path.Base(request.URL.Path))
		time.Sleep(duration)
		greet(writer, request)
	})
	routes.HandleFunc("/status/", func(writer http.ResponseWriter, request *http.Request) {
		writer.WriteHeader(lastNumber(request))
	})

	go func() { check(http.ListenAndServe(net.JoinHostPort(address, "80"), routes)) }()
	server := http.Server{Addr: net.JoinHostPort(address, "443"), Handler: routes, ErrorLog: log.New(io.Discard, "", 0)}
	check(server.ListenAndServeTLS(certificate, key))
}

func greet(writer http.ResponseWriter, request *http.Request) {
	protocol := request.Header.Get("Upgrade")
	if protocol == "" {
		fmt.Fprintln(writer, "hello")
		return
	}
	connection, _, err := writer.(http.Hijacker).Hijack()
	check(err)
	defer connection.Close()
	fmt.Fprintf(connection, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", protocol)
	_, _ = io.Copy(connection, connection)
}

func sendZeros(writer http.ResponseWriter, request *http.Request) {
	_, _ = io.CopyN(writer, zeros{}, int64(lastNumber(request)))
}

func lastNumber(request *http.Request) int {
	number, _ := strconv.Atoi(path.Base(request.URL.Path))
	return number
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	for index := range buffer {
		buffer[index] = 0
	}
	return len(buffer), nil
}
