package testenv

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Namespace is the one that the RBAC example gives rights in.
const Namespace = "shop"

const (
	podsPath   = "/api/v1/namespaces/" + Namespace + "/pods"
	kubeconfig = `{"current-context": "test", "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}], "users": [{"name": "test", "user": {"token": %q}}]}`
)

// Cluster is a real API server, whose one node runs local processes in place of containers.
type Cluster struct {
	// Kubeconfig has the rights of examples/kubernetes/rbac.yaml, and no others.
	Kubeconfig string

	url, adminToken string
	client          *http.Client
	kubelet         *kubelet
}

var cluster shared[*Cluster]

// Kubernetes returns the package's cluster.
func Kubernetes(t testing.TB) *Cluster {
	t.Helper()
	etcd, apiserver := Tool(t, "etcd"), Tool(t, "kube-apiserver")
	return cluster.get(t, func() (*Cluster, error) { return startCluster(etcd, apiserver) })
}

// Etcd starts a server that lasts until the package's tests end, and returns its URL. dataDir may hold a restored snapshot.
func Etcd(t testing.TB, dataDir string) string {
	t.Helper()
	url, err := startEtcd(Tool(t, "etcd"), dataDir)
	Must(t, err)
	return url
}

func startEtcd(program, dataDir string) (string, error) {
	dir, err := SharedDir()
	ports, portErr := freePorts(2)
	if err != nil || portErr != nil {
		return "", cmp.Or(err, portErr)
	}
	clients, peers := fmt.Sprint("http://127.0.0.1:", ports[0]), fmt.Sprint("http://127.0.0.1:", ports[1])
	cmd := exec.Command(program, "--data-dir", cmp.Or(dataDir, "data"), "--unsafe-no-fsync", "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	cmd.SysProcAttr = serverAttributes(false)
	return clients, serve(cmd, dir, syscall.SIGKILL, func() bool {
		response, err := http.Get(clients + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func startCluster(etcd, apiserver string) (*Cluster, error) {
	etcdURL, err := startEtcd(etcd, "")
	if err != nil {
		return nil, err
	}
	dir, dirErr := SharedDir()
	ports, portErr := freePorts(1)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := cmp.Or(dirErr, portErr, keyErr); err != nil {
		return nil, err
	}
	c := &Cluster{Kubeconfig: filepath.Join(dir, "kubeconfig"), url: fmt.Sprint("https://127.0.0.1:", ports[0]), adminToken: rand.Text(), kubelet: startKubelet()}
	token, certificate := rand.Text(), filepath.Join(dir, "apiserver.crt")
	der, err := x509.MarshalECPrivateKey(key)
	for name, text := range map[string]string{
		"accounts.key": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
		"tokens.csv":   c.adminToken + ",admin,1,system:masters\n" + token + ",system:serviceaccount:agecask:agecask,2\n",
		"kubeconfig":   fmt.Sprintf(kubeconfig, c.url, certificate, token),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(apiserver, "--etcd-servers="+etcdURL, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+strconv.Itoa(ports[0]),
		"--cert-dir="+dir, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=192.0.2.0/24", "--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer="+c.url, "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount", "--enable-priority-and-fairness=false")
	cmd.SysProcAttr = serverAttributes(false)
	err = serve(cmd, dir, syscall.SIGKILL, func() bool {
		roots := x509.NewCertPool()
		text, _ := os.ReadFile(certificate) // not written yet is not ready yet
		roots.AppendCertsFromPEM(text)
		c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
		return c.call("GET", "/readyz", "") == nil
	})
	if err != nil {
		return nil, err
	}
	return c, c.furnish()
}

func (c *Cluster) furnish() error {
	example, err := os.ReadFile(filepath.Join(Root(), "examples", "kubernetes", "rbac.yaml"))
	role, binding, _ := strings.Cut(string(example), "---\n")
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/" + Namespace
	err = errors.Join(err,
		c.call("POST", "/api/v1/namespaces", "metadata: {name: "+Namespace+"}"),
		c.call("POST", "/api/v1/nodes", fmt.Sprintf(`{metadata: {name: local},
 status: {addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %d}}}}`, c.kubelet.port)),
		c.call("POST", rbac+"/roles", role), c.call("POST", rbac+"/rolebindings", binding))
	if err != nil {
		return err
	}
	return await("the role to take effect", func() bool { return c.call("GET", podsPath, "", "system:serviceaccount:agecask:agecask") == nil })
}

// call is a request in YAML by the administrator, or as another user.
func (c *Cluster) call(method, path, body string, as ...string) error {
	request, err := http.NewRequestWithContext(context.Background(), method, c.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.adminToken}, "Content-Type": {"application/yaml"}, "Impersonate-User": as}
	if method == "PATCH" {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s", method, path, answer)
	}
	return err
}

// Pod is a running pod with one container, "db", and the label app=NAME.
type Pod struct {
	Name string
	// Settings choose it.
	Settings *spec.Kubernetes
	cluster  *Cluster
	*container
}

// NewPod makes a pod whose PATH is the directories, then /usr/bin and /bin. It has no other variable.
func (c *Cluster) NewPod(t testing.TB, path ...string) *Pod {
	t.Helper()
	name := "pod-" + strings.ToLower(rand.Text()[:8])
	p := &Pod{name, &spec.Kubernetes{Namespace: Namespace, Selector: "app=" + name, Kubeconfig: c.Kubeconfig}, c, c.kubelet.add(name, path)}
	p.create(t)
	return p
}

func (p *Pod) create(t testing.TB) {
	t.Helper()
	Must(t, p.cluster.call("POST", podsPath, fmt.Sprintf("{metadata: {name: %s, labels: {app: %[1]s}}, spec: {nodeName: local, containers: [{name: db, image: none}]}}", p.Name)))
	p.SetPhase(t, "Running")
}

// SetPhase reports a phase, as a kubelet would.
func (p *Pod) SetPhase(t testing.TB, phase string) {
	t.Helper()
	Must(t, p.cluster.call("PATCH", podsPath+"/"+p.Name+"/status", fmt.Sprintf(`{"status": {"phase": %q}}`, phase)))
}

// Amend merges JSON into the pod's metadata.
func (p *Pod) Amend(t testing.TB, metadata json.RawMessage) {
	t.Helper()
	Must(t, p.cluster.call("PATCH", podsPath+"/"+p.Name, `{"metadata": `+string(metadata)+"}"))
}

// Replace gives the name to a new pod, as a stateful set does. What runs in the old one goes on.
func (p *Pod) Replace(t testing.TB) {
	t.Helper()
	Must(t, p.cluster.call("DELETE", podsPath+"/"+p.Name+"?gracePeriodSeconds=0", ""))
	p.create(t)
}
