package spec

import (
	"fmt"
	"regexp"
	"strings"
)

// Kubernetes chooses the one running pod that a source's programs run in.
type Kubernetes struct {
	Namespace  string `json:"namespace,omitzero"`
	Selector   string `json:"selector,omitzero"`
	Owner      string `json:"owner,omitzero"`
	Container  string `json:"container,omitzero"`
	Kubeconfig string `json:"kubeconfig,omitzero"`
	Context    string `json:"context,omitzero"`
}

var (
	labelNamePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	ownerPattern     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*/[a-z0-9][a-z0-9.-]{0,252}$`)
	// The grammar is the API server's to judge. A blank selector would match every pod.
	selectorPattern = regexp.MustCompile(`^ *[!A-Za-z0-9][\w ./=!,()<>-]*$`)
)

// Choice says in words which pods match.
func (k Kubernetes) Choice() string {
	return strings.Join(present(k.Owner, k.Selector), " and ") + " in namespace " + k.Namespace
}

// where qualifies a server or a location by the pod that it is seen from. It takes a nil block.
func (k *Kubernetes) where(inside string) string {
	if k == nil {
		return inside
	}
	place := strings.Join(present(k.Choice(), k.Container, k.Context, k.Kubeconfig), ", ")
	return fmt.Sprintf("[pod of %s] %s", place, inside)
}

// needs turns what programs need where they run into what the runner needs:
// their paths and hosts are the pod's. It takes a nil block.
func (k *Kubernetes) needs(n Needs) Needs {
	if k != nil {
		// A kubeconfig is not among the paths: a workspace can write those, and so could aim the runner at any address.
		n.Paths, n.Hosts, n.SecretFiles = nil, nil, present(k.Kubeconfig)
		n.Namespaces, n.Address = []string{strings.Join(present(k.Context, k.Namespace), "/")}, k.where(n.Address)
	}
	return n
}

func matching(pattern *regexp.Regexp, what string) func(string) error {
	return func(value string) error {
		if !pattern.MatchString(value) {
			return fmt.Errorf("%q is not %s", value, what)
		}
		return nil
	}
}

func (k *Kubernetes) check(c checker) {
	if k == nil {
		return
	}
	labelName := matching(labelNamePattern, "a Kubernetes name, which has up to 63 of a-z, 0-9 and -")
	c.required("namespace", k.Namespace, labelName)
	if k.Selector == "" && k.Owner == "" {
		c.failf("choose the pod with selector, owner or both")
	}
	c.optional("selector", k.Selector, matching(selectorPattern, "a label selector, such as app=db,role=primary"))
	c.optional("owner", k.Owner, matching(ownerPattern, "a kind and a name, such as statefulset/db"))
	c.optional("container", k.Container, labelName)
	c.optional("kubeconfig", k.Kubeconfig, absolutePath)
	c.optional("context", k.Context, plainText)
}
