package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"sluice/internal/testkit"
	"sluice/internal/testkit/child"
)

// soon waits for something that another process does.
func soon(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for end := time.Now().Add(20 * time.Second); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func TestSIGTERMGivesNoticeAndCtrlCDoesNot(t *testing.T) {
	server, _ := installed(t, 10, "--notice", "1h", "--grace", "1h")
	call("GET", server.URL+"/readyz", "")
	server.Stop(syscall.SIGINT)

	must(t, server.Restart())
	call("GET", server.URL+"/readyz", "")
	server.Signal(syscall.SIGTERM)
	soon(t, "/readyz fails", func() bool { status, _ := call("GET", server.URL+"/readyz", ""); return status == 503 })
	chats(t, server, 200)
	server.Stop(syscall.SIGTERM) // a second signal does not wait
}

func TestLogLinesCarryTheRequestID(t *testing.T) {
	for level, want := range map[string]string{"info": "quota_exhausted", "debug": "ok quota_exhausted"} {
		server, _ := installed(t, 1, "--log-format", "json", "--log-level", level)
		chats(t, server, 200, 429)
		var outcomes []string
		for line := range strings.Lines(server.Log()) {
			if !gjson.Valid(line) {
				t.Errorf("not JSON: %s", line)
			}
			if id := gjson.Get(line, "request_id").Str; id != "" {
				_, request := call("GET", server.URL+"/api/v1/requests/"+id, "")
				outcomes = append(outcomes, request.Get("outcome").Str)
			}
		}
		if got := strings.Join(outcomes, " "); got != want || strings.Contains(server.Log(), adminKey) {
			t.Errorf("at level %s the lines name requests that ended as %q, want %q", level, got, want)
		}
	}
}

// writeCertificate makes a certificate for the loopback address, and returns a client that trusts only that.
func writeCertificate(t *testing.T, certFile, keyFile string) *http.Client {
	t.Helper()
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: testkit.WriteCertificate(t, certFile, keyFile), DisableKeepAlives: true, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func TestTLSIsReloadedOnSIGHUP(t *testing.T) {
	dir := t.TempDir()
	certFile, keyFile, log := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), filepath.Join(dir, "log")
	ports, err := child.FreePorts(1)
	must(t, err)
	address := fmt.Sprint("127.0.0.1:", ports[0])
	args := []string{"serve", "--listen", address, "--data", dir, "--tls-cert", certFile, "--tls-key", keyFile}
	refuses(t, "read --tls-cert and --tls-key", args...)

	client := writeCertificate(t, certFile, keyFile)
	reach := func() error {
		resp, err := client.Get("https://" + address + "/healthz")
		if err == nil {
			_, err = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
		return err
	}
	server, err := child.Start(exec.Command(os.Args[0], args...), log, reach)
	must(t, err)
	defer server.Stop(syscall.SIGKILL)

	var link string
	soon(t, "the set-up link is printed with https", func() bool {
		link = regexp.MustCompile(`https://` + address + `/\S+`).FindString(readFile(t, log))
		return link != ""
	})
	const password = "a long made-up password"
	resp, err := client.PostForm(link, map[string][]string{"tenant": {"acme"}, "email": {"ops@example.com"}, "password": {password}})
	must(t, err)
	resp.Body.Close()
	if cookies := resp.Cookies(); len(cookies) == 0 || !cookies[0].Secure {
		t.Errorf("setting up gave %s and the cookies %v, want secure ones", resp.Status, cookies)
	}

	client = writeCertificate(t, certFile, keyFile)
	if reach() == nil {
		t.Fatal("the new certificate is in use before SIGHUP")
	}
	server.Signal(syscall.SIGHUP)
	soon(t, "the new certificate is in use", func() bool { return reach() == nil })

	must(t, os.WriteFile(keyFile, []byte("half a key"), 0o600))
	server.Signal(syscall.SIGHUP)
	soon(t, "the bad file is reported", func() bool { return strings.Contains(readFile(t, log), "the old certificate stays in use") })
	must(t, reach())
}
