// The lab's Go program. It is a plain net/http client, and the servers that it talks to.
//
//	get [-verify] [-timeout D] URL...  fetch each URL; exit 1 if one fails
//	hold URL                           fetch it, and keep the connection open
//	on-demand                          fetch each URL on stdin, and check its certificate
//	run PROGRAM [ARGUMENT...]          start a child, as a runtime starts a network plugin
//	serve ADDRESS [PATH]               answer on ports 80, 443 and 6443; with 503 for PATH
//	site ADDRESS CERTIFICATE KEY       answer with large, slow and upgraded responses
//	cut ADDRESS PROXY HOW WHEN         relay to a proxy, and cut each connection
//	webhook CERTIFICATE KEY            admit everything, and serve an empty API, on port 8443
//	route URL...                       print where net/http would send each URL
//	idle                               print its PID and do nothing, as a daemon does
package main

import (
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"
)

func main() {
	log.SetFlags(0)
	arguments := os.Args[2:]
	switch os.Args[1] {
	case "get":
		get(arguments)
	case "hold":
		get(arguments)
		time.Sleep(time.Hour)
	case "on-demand":
		onDemand()
	case "run":
		child := exec.Command(arguments[0], arguments[1:]...)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		check(child.Run())
	case "serve":
		serve(arguments[0], append(arguments, "/unavailable")[1])
	case "site":
		site(arguments[0], arguments[1], arguments[2])
	case "cut":
		cut(arguments[0], arguments[1], arguments[2], arguments[3])
	case "webhook":
		webhook(arguments[0], arguments[1])
	case "route":
		route(arguments)
	default:
		fmt.Println(os.Getpid())
		time.Sleep(time.Hour)
	}
}

func get(arguments []string) {
	flags := flag.NewFlagSet("get", flag.ExitOnError)
	verify := flags.Bool("verify", false, "check certificates")
	fresh := flags.Bool("fresh", false, "open a connection for each request")
	timeout := flags.Duration("timeout", 20*time.Second, "for each request")
	check(flags.Parse(arguments))

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: !*verify}
	transport.DisableKeepAlives = *fresh
	client := http.Client{Transport: transport, Timeout: *timeout}
	var failure error
	for _, url := range flags.Args() {
		response, err := client.Get(url)
		if err != nil {
			failure = err
			continue
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		fmt.Println(response.Status)
		if response.StatusCode >= 400 {
			failure = fmt.Errorf("%s", response.Status)
		}
	}
	check(failure)
}

func serve(address, unavailable string) {
	handler := http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		if request.URL.Path == unavailable {
			writer.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(writer, "hello")
	})
	for _, port := range []string{"80", "6443", "443"} {
		listener, err := net.Listen("tcp", net.JoinHostPort(address, port))
		check(err)
		server := httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
		if port == "80" {
			server.Start()
		} else {
			server.StartTLS()
		}
	}
	select {}
}

func webhook(certificate, key string) {
	http.HandleFunc("/", func(writer http.ResponseWriter, request *http.Request) {
		writer.Header().Set("Content-Type", "application/json")
		var review struct{ Request struct{ UID string } }
		if json.NewDecoder(request.Body).Decode(&review) == nil {
			const admitted = `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","response":{"allowed":true,"uid":%q}}`
			fmt.Fprintf(writer, admitted, review.Request.UID)
		} else {
			fmt.Fprint(writer, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"addon.example/v1","resources":[]}`)
		}
	})
	check(http.ListenAndServeTLS(":8443", certificate, key, nil))
}

func route(urls []string) {
	for _, url := range urls {
		request, err := http.NewRequest("GET", url, nil)
		check(err)
		proxy, err := http.ProxyFromEnvironment(request)
		check(err)
		if proxy == nil {
			fmt.Println("direct")
		} else {
			fmt.Println("proxy")
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
