// Command server stands in for any web server in the end-to-end tests.
//
// It listens on each port among its arguments, or else on the usual ones, and
// answers with its task's id over HTTP and UDP. After a request for /sicken,
// every HTTP answer has the status 503.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
)

func main() {
	ports := slices.DeleteFunc(os.Args[1:], func(arg string) bool {
		_, err := strconv.Atoi(arg)
		return err != nil
	})
	if len(ports) == 0 {
		ports = []string{"80", "443", "8000", "8080"}
	}
	id := os.Getenv("MESOS_TASK_ID")
	var sick atomic.Bool
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sicken" {
			sick.Store(true)
		} else if sick.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, id)
	})
	for _, port := range ports {
		udp, err := net.ListenPacket("udp", ":"+port)
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			for {
				if _, from, err := udp.ReadFrom(make([]byte, 1)); err == nil {
					_, _ = udp.WriteTo([]byte(id), from)
				}
			}
		}()
		go func() { log.Fatal(http.ListenAndServe(":"+port, handler)) }()
	}
	select {}
}
