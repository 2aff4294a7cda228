package web

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// browser drives headless Chromium over its DevTools pipe, where each JSON message ends in a zero byte.
type browser struct {
	*testing.T
	commands, replies *os.File
	reader            *bufio.Reader
	lastID            int
	tab               string
	// complaints are uncaught exceptions, and what the content security policy refused.
	complaints []string
}

type object = map[string]any

func newBrowser(t *testing.T) *browser {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars", "--remote-debugging-pipe",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	program := testenv.Tool(t, "chromium")
	profile, err := testenv.SharedDir()
	must(t, err)
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	chromium := exec.Command(program, append(args, "--user-data-dir="+profile)...)
	chromium.Env = append(os.Environ(), "HOME="+profile)
	chromium.ExtraFiles, chromium.SysProcAttr = []*os.File{theirCommands, theirReplies}, &syscall.SysProcAttr{Setpgid: true}
	must(t, errors.Join(chromium.Start(), theirCommands.Close(), theirReplies.Close()))
	b := &browser{T: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	t.Cleanup(func() {
		_, _ = commands.Close(), replies.Close()
		_, _ = syscall.Kill(-chromium.Process.Pid, syscall.SIGKILL), chromium.Wait()
		if len(b.complaints) > 0 {
			t.Errorf("the browser complained:\n%s", strings.Join(b.complaints, "\n"))
		}
	})
	target := call[struct{ TargetID string }](b, "Target.createTarget", object{"url": "about:blank"})
	b.do("Browser.grantPermissions", object{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}})
	b.tab = call[struct{ SessionID string }](b, "Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}).SessionID
	b.do("Log.enable", nil)
	b.do("Runtime.enable", nil)
	b.do("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	return b
}

func try[T any](b *browser, method string, params object) (result T, err error) {
	b.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.lastID, method, params, b.tab})
	must(b, err)
	_, err = b.commands.Write(append(command, 0))
	must(b, errors.Join(err, b.replies.SetReadDeadline(time.Now().Add(2*time.Minute))))
	for {
		text, err := b.reader.ReadBytes(0)
		must(b, err)
		var reply struct {
			ID            int
			Method        string
			Params        struct{ Entry struct{ Source string } }
			Result, Error json.RawMessage
		}
		must(b, json.Unmarshal(text[:len(text)-1], &reply))
		switch {
		case reply.Method == "Runtime.exceptionThrown" || reply.Params.Entry.Source == "security":
			b.complaints = append(b.complaints, string(text))
		case reply.ID == b.lastID && reply.Error != nil:
			return result, fmt.Errorf("%s: %s", method, reply.Error)
		case reply.ID == b.lastID:
			return result, json.Unmarshal(reply.Result, &result)
		}
	}
}

func call[T any](b *browser, method string, params object) T {
	b.Helper()
	result, err := try[T](b, method, params)
	must(b, err)
	return result
}

func (b *browser) do(method string, params object) {
	b.Helper()
	call[struct{}](b, method, params)
}

// holds is false while a page loads.
func (b *browser) holds(condition string) bool {
	reply, err := try[struct{ Result struct{ Value bool } }](b, "Runtime.evaluate", object{
		"expression": `(async () => document.readyState === "complete" && !!(` + condition + `))()`, "awaitPromise": true,
	})
	return err == nil && reply.Result.Value
}

func (b *browser) await(condition string) {
	b.Helper()
	testenv.Eventually(b, condition, func() bool { return b.holds(condition) })
}

func (b *browser) awaitText(text string) {
	b.Helper()
	b.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (b *browser) open(address string) {
	b.Helper()
	b.holds("window.left = true")
	b.do("Page.navigate", object{"url": address})
	b.await("!window.left")
}

func (b *browser) key(name string, code int, text string) {
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.do("Input.dispatchKeyEvent", object{"type": kind, "key": name, "windowsVirtualKeyCode": code, "text": text})
	}
}

func (b *browser) enter(text string) {
	b.do("Input.insertText", object{"text": text})
	b.key("Enter", 13, "\r")
}

// choose tabs to the link or button with a text, and presses Enter.
func (b *browser) choose(text string) {
	b.Helper()
	b.awaitText(text)
	for range 200 {
		b.key("Tab", 9, "")
		if b.holds(fmt.Sprintf(`document.activeElement.matches("a, button") && document.activeElement.innerText.includes(%q)`, text)) {
			b.key("Enter", 13, "\r")
			return
		}
	}
	b.Fatalf("the keyboard does not reach %q", text)
}

func (b *browser) emulate(width, height int, scheme string) {
	b.do("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	b.do("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}})
}

func (b *browser) screenshot(file string) {
	must(b, os.WriteFile(file, call[struct{ Data []byte }](b, "Page.captureScreenshot", nil).Data, 0o644))
}
