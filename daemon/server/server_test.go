package server

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var must = testenv.Must

func TestMistakesAreRefusedBeforeAPortIsBound(t *testing.T) {
	for _, c := range []struct {
		Options
		phrase string
	}{
		{Options{Address: ":0"}, "beyond loopback"},
		{Options{Address: "0.0.0.0:0"}, "beyond loopback"},
		{Options{Address: "[::]:0"}, "beyond loopback"},
		{Options{Address: "8420"}, "takes HOST:PORT"},
		{Options{AllowPlain: true}, "go with --listen"},
		{Options{Address: "127.0.0.1:0", CertFile: "a"}, "go together"},
		{Options{Address: "127.0.0.1:0", CertFile: "a", KeyFile: "b", AllowPlain: true}, "without --tls-cert"},
		{Options{Address: "127.0.0.1:0", CertFile: "a", KeyFile: "b"}, "no such file"},
	} {
		err := c.Check()
		if err == nil {
			_, err = Listen(c.Options)
		}
		if err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%+v: got %v, want %q", c.Options, err, c.phrase)
		}
	}
}

func TestRenewedCertificateIsServedAndStopLetsAnAnswerFinish(t *testing.T) {
	dir := t.TempDir()
	certificate, key, err := testenv.WriteCertificate(dir)
	must(t, err)
	s, err := Listen(Options{Address: "127.0.0.1:0", CertFile: certificate, KeyFile: key})
	must(t, err)
	finish := make(chan struct{})
	stop := s.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-finish
		_, _ = io.WriteString(w, "whole")
	}), hclog.NewNullLogger())

	_, _, err = testenv.WriteCertificate(dir)
	must(t, err)
	renewed, err := os.ReadFile(certificate)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(renewed)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	response, err := client.Get(s.URL())
	must(t, err)
	defer response.Body.Close()

	go stop()
	testenv.Eventually(t, "the port to close", func() bool {
		connection, err := net.Dial("tcp", s.listener.Addr().String())
		return err != nil || connection.Close() != nil
	})
	close(finish)
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != "whole" {
		t.Errorf("got %q, %v", body, err)
	}
}
