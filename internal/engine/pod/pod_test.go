package pod

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var errBroken = errors.New("broken on purpose")

func script(ctx context.Context, in engine.Pod, text string, args ...string) *engine.Command {
	return &engine.Command{Context: ctx, Pod: in, Path: "sh", Args: append([]string{"-c", text}, args...)}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// eachShell runs a test in a pod whose sh is dash, bash or BusyBox's, as in images of Debian, Red Hat and Alpine.
func eachShell(t *testing.T, test func(*testing.T, *testenv.Pod)) {
	for shell, programs := range map[string][]string{"sh": {"sh"}, "bash": {"sh"}, "busybox": {"sh", "dd"}} {
		t.Run(shell, func(t *testing.T) {
			dir := t.TempDir()
			for _, program := range programs {
				testenv.Must(t, os.Symlink(testenv.Tool(t, shell), filepath.Join(dir, program)))
			}
			test(t, testenv.Kubernetes(t).NewPod(t, dir))
		})
	}
}

func TestBytesAndSecretsArriveAsTheyAre(t *testing.T) {
	eachShell(t, func(t *testing.T, p *testenv.Pod) {
		data := make([]byte, 3*frameSize+1)
		_, _ = rand.Read(data)
		secret := " " + testenv.Password + "\\0101 `id` $(id) \xff😀\n\n"
		cmd := script(t.Context(), Open(p.Settings), `printf '%s|%s|' "$SECRET" "$0"; cat `+engine.PrivatePath+` -; echo warned >&2`, "a b'&=")
		cmd.Env, cmd.Private, cmd.Stdin = []string{"SECRET=" + secret}, []byte(secret), bytes.NewReader(data)
		output, err := cmd.Output()
		testenv.Must(t, err)
		enginetest.Equal(t, "the output is equal", string(output) == secret+"|a b'&=|"+secret+string(data), true)
		enginetest.Equal(t, "complaints", cmd.Complaints(), "warned")
		enginetest.Equal(t, "the secret is in a URL", strings.Contains(p.Logged(), "marker-pw"), false)
	})
}

func TestFailureHasItsStatusAndReason(t *testing.T) {
	eachShell(t, func(t *testing.T, p *testenv.Pod) {
		cmd := script(t.Context(), Open(p.Settings), "echo some; echo disk on fire >&2; exit 3")
		cmd.Stdin = rand.Reader // which it never reads to the end
		_, err := cmd.Output()
		enginetest.WantError(t, err, "exit status 3", "disk on fire")
		_, err = (&engine.Command{Context: t.Context(), Pod: Open(p.Settings), Path: "no-such-tool"}).Output()
		enginetest.Equal(t, "status", engine.ExitCode(err), 127)
	})
}

func TestCutOutputIsNotComplete(t *testing.T) {
	p := testenv.Kubernetes(t).NewPod(t)
	err := script(t.Context(), Open(p.Settings), "echo half; sleep 600").Stream(func(stdout io.Reader) error {
		_, err := io.ReadFull(stdout, make([]byte, 5))
		p.Cut()
		_, _ = io.Copy(io.Discard, stdout)
		return err
	})
	enginetest.WantError(t, err, "in the pod shop/"+p.Name)
	testenv.Eventually(t, "the tool to be killed", p.Idle)
}

// readerFunc acts when the input has been read up to it.
type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

func TestToolNeverSeesTheEndOfACutInput(t *testing.T) {
	eachShell(t, func(t *testing.T, p *testenv.Pod) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, interrupt := range []func() error{
			func() error { return errBroken },
			func() error { p.Cut(); testenv.Eventually(t, "the exec to end", p.Idle); return io.EOF },
			func() error { cancel(); testenv.Eventually(t, "the exec to end", p.Idle); return io.EOF },
		} {
			dir := t.TempDir()
			cmd := script(ctx, Open(p.Settings), `cd "$0"; (read -r line; touch begun; cat; touch committed); true`, dir)
			cmd.Stdin = io.MultiReader(strings.NewReader("half\n"), readerFunc(func() error {
				testenv.Eventually(t, "the load to begin", func() bool { return exists(filepath.Join(dir, "begun")) })
				return interrupt()
			}))
			_, err := cmd.Output()
			testenv.Eventually(t, "the exec to end", p.Idle)
			if committed := exists(filepath.Join(dir, "committed")); err == nil || committed {
				t.Errorf("got %v, committed %v", err, committed)
			}
		}
	})
}

func TestReplacedPodFailsTheRunAndGetsNothing(t *testing.T) {
	p := testenv.Kubernetes(t).NewPod(t)
	in := Open(p.Settings)
	before, err := in.Fingerprint(t.Context())
	testenv.Must(t, err)

	cmd := script(t.Context(), in, "cat")
	cmd.Stdin = readerFunc(func() error { p.Replace(t); return io.EOF })
	_, err = cmd.Output()
	enginetest.WantError(t, err, "was replaced")

	ran := filepath.Join(t.TempDir(), "ran")
	_, err = script(t.Context(), in, `touch "$0"`, ran).Output()
	enginetest.WantError(t, err, "was replaced")
	testenv.Eventually(t, "the exec to end", p.Idle)
	enginetest.Equal(t, "it ran in the new pod", exists(ran), false)

	after, err := Open(p.Settings).Fingerprint(t.Context())
	testenv.Must(t, err)
	enginetest.Equal(t, "the fingerprint is the same", after == before, false)
}

func TestExactlyOneRunningPodMustMatch(t *testing.T) {
	cluster := testenv.Kubernetes(t)
	a, b := cluster.NewPod(t), cluster.NewPod(t)
	const owned = `{"labels": {"pod-template-hash": "7d9"}, "ownerReferences": [{"apiVersion": "apps/v1", "kind": %q, "name": %q, "uid": "1"}]}`
	a.Amend(t, fmt.Appendf(nil, owned, "StatefulSet", a.Name))
	b.Amend(t, fmt.Appendf(nil, owned, "ReplicaSet", b.Name+"-7d9"))
	try := func(k spec.Kubernetes, want string) {
		t.Helper()
		if k.Kubeconfig = cluster.Kubeconfig; k.Namespace == "" {
			k.Namespace = testenv.Namespace
		}
		found, err := Open(&k).Fingerprint(t.Context())
		if got := fmt.Sprint(found, err); !strings.Contains(got, want) {
			t.Errorf("%+v: got %s, want %q", k, got, want)
		}
	}
	both := fmt.Sprintf("app in (%s,%s)", a.Name, b.Name)
	try(spec.Kubernetes{Owner: "statefulset/" + a.Name}, a.Name+" uid")
	try(spec.Kubernetes{Owner: "deployment/" + b.Name, Selector: both}, b.Name+" uid")
	try(spec.Kubernetes{Owner: "deployment/" + a.Name}, "and 0 do")
	try(spec.Kubernetes{Selector: both}, "and 2 do")
	try(spec.Kubernetes{Selector: "app in ("}, "unable to parse")
	try(spec.Kubernetes{Selector: both, Namespace: "default"}, "forbidden")
	try(spec.Kubernetes{Selector: both, Context: "other"}, "other")
	try(spec.Kubernetes{Selector: "app=" + a.Name, Container: "app"}, "set container to one of")
	a.SetPhase(t, "Failed")
	try(spec.Kubernetes{Selector: both}, b.Name+" uid")
	try(spec.Kubernetes{Selector: "app=" + a.Name}, "0 do; "+a.Name+" is Failed")
}

func TestOnlyTheDaemonsOwnKubeconfigMayRunAProgram(t *testing.T) {
	p, dir := testenv.Kubernetes(t).NewPod(t), t.TempDir()
	text, err := os.ReadFile(p.Settings.Kubeconfig)
	testenv.Must(t, err)
	head, token, _ := strings.Cut(strings.TrimSuffix(string(text), "}}]}"), `"token": `)
	const version = `"apiVersion": "client.authentication.k8s.io/v1"`
	plugin := fmt.Sprintf(`"exec": {%s, "interactiveMode": "Never", "command": "echo", "args": [%q]}`, version,
		`{"kind": "ExecCredential", `+version+`, "status": {"token": `+token+"}}")
	p.Settings.Kubeconfig = filepath.Join(dir, "config")
	for _, user := range []string{`"tokenFile": "` + p.Settings.Kubeconfig + `"`, plugin} {
		testenv.Must(t, os.WriteFile(p.Settings.Kubeconfig, []byte(head+user+"}}]}"), 0o600))
		_, err = Open(p.Settings).Fingerprint(t.Context())
		enginetest.WantError(t, err, "only the daemon's own KUBECONFIG")
	}
	t.Setenv("KUBECONFIG", p.Settings.Kubeconfig)
	p.Settings.Kubeconfig = ""
	_, err = script(t.Context(), Open(p.Settings), "true").Output()
	testenv.Must(t, err)
}

func FuzzOutput(f *testing.F) {
	f.Add("plain", uint8(0))
	f.Add("\x01MAR\x01\x01MA", uint8(137))
	f.Add("", uint8(1))
	f.Fuzz(func(t *testing.T, data string, status uint8) {
		if strings.Contains(data, "\x01MARK") {
			return
		}
		whole := fmt.Sprintf("R%s\x01MARK%03d", data, status)
		for _, sent := range []string{whole, whole[:len(whole)-1]} {
			for _, source := range []io.Reader{strings.NewReader(sent), iotest.OneByteReader(strings.NewReader(sent))} {
				var got strings.Builder
				out := newOutput(&got, "MARK")
				_, err := io.Copy(out, source)
				if err != nil || got.String() != data || isClosed(out.ended) != (sent == whole) || sent == whole && out.status != exitStatus(status) {
					t.Errorf("%q gave %q, status %d, %v", sent, got.String(), out.status, err)
				}
			}
		}
	})
}
