package marathon

import (
	"net"
	"net/http"
	"strconv"
	"strings"
)

// apiVersion is the Marathon whose API this is. Clients choose their spelling of networks by it.
const apiVersion = "1.5.0"

type fields = map[string]any

func ping(r *request) error {
	if strings.Contains(r.Header.Get("Accept"), "application/json") {
		return r.reply(http.StatusOK, "pong")
	}
	r.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = r.w.Write([]byte("pong")) // fails only if the client has gone
	return nil
}

// leader names this server, since there is only one.
func leader(r *request) error { return r.reply(http.StatusOK, fields{"leader": r.Host}) }

func (s *Server) info(r *request) error {
	connection, err := s.Control.Connection()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(r.Host) // both are empty behind a proxy that names no port
	number, _ := strconv.Atoi(port)
	listens := fields{"http_port": number}
	if r.TLS != nil {
		listens = fields{"https_port": number}
	}
	return r.reply(http.StatusOK, fields{
		"name": s.Name, "version": apiVersion, "buildref": "tfmesos", "elected": true, "leader": r.Host, "frameworkId": connection.FrameworkID,
		"marathon_config": fields{
			"framework_name": s.Name, "master": s.Master, "hostname": host, "checkpoint": true, "ha": false,
			"features": []string{"gpu_resources", "secrets"},
		},
		"zookeeper_config": fields{},
		"http_config":      listens,
	})
}
