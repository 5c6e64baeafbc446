package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
)

// onDemand fetches each URL on stdin, as a daemon does that has loaded its trust store once.
func onDemand() {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		response, err := http.Get(input.Text())
		if err != nil {
			fmt.Println("fails:", err)
			continue
		}
		response.Body.Close()
		http.DefaultClient.CloseIdleConnections()
		fmt.Println("works")
	}
}
