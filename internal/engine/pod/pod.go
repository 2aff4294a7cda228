// Package pod runs tools inside a Kubernetes pod, with no more than the rights
// to get and list pods and to exec.
package pod

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

type chooser struct {
	spec.Kubernetes
	mu     sync.Mutex
	chosen *target
}

// target is a container of the pod that was chosen.
type target struct {
	cluster
	name, container string
	uid             types.UID
}

// Open does not reach the cluster yet. Without a block it returns nil, which is the runner's host.
func Open(settings *spec.Kubernetes) engine.Pod {
	if settings == nil {
		return nil
	}
	return &chooser{Kubernetes: *settings}
}

func (c *chooser) Fingerprint(ctx context.Context) (string, error) {
	t, err := c.choose(quietly(ctx))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("pod %s uid %s", t, t.uid), nil
}

func (c *chooser) choose(ctx context.Context) (*target, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chosen != nil {
		return c.chosen, nil
	}
	api, err := connect(c.Kubernetes)
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes configuration: %w", err)
	}
	var list corev1.PodList
	if err := api.pods("GET").Param("labelSelector", c.Selector).Timeout(requestLimit).Do(ctx).Into(&list); err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", c.Choice(), err)
	}
	matches := slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return c.Owner != "" && !ownedBy(p, c.Owner) })
	running := slices.DeleteFunc(slices.Clone(matches), func(p corev1.Pod) bool { return stateOf(p) != corev1.PodRunning })
	if len(running) != 1 {
		return nil, fmt.Errorf("exactly one running pod must match %s, and %d do%s", c.Choice(), len(running), describe(matches))
	}
	container, err := containerOf(running[0], c.Container)
	if err != nil {
		return nil, err
	}
	c.chosen = &target{api, running[0].Name, container, running[0].UID}
	return c.chosen, nil
}

func stateOf(p corev1.Pod) corev1.PodPhase {
	if p.DeletionTimestamp != nil {
		return "Terminating"
	}
	return p.Status.Phase
}

func describe(pods []corev1.Pod) string {
	const shown = 10
	var text strings.Builder
	for _, p := range pods[:min(len(pods), shown)] {
		fmt.Fprintf(&text, "; %s is %s", p.Name, stateOf(p))
	}
	return text.String()
}

// ownedBy knows a deployment by the name that it gives its replica sets, and so needs no right to read those.
func ownedBy(p corev1.Pod, owner string) bool {
	kind, name, _ := strings.Cut(owner, "/")
	if strings.EqualFold(kind, "Deployment") {
		kind, name = "ReplicaSet", name+"-"+p.Labels["pod-template-hash"]
	}
	return slices.ContainsFunc(p.OwnerReferences, func(o metav1.OwnerReference) bool { return strings.EqualFold(o.Kind, kind) && o.Name == name })
}

func containerOf(p corev1.Pod, wanted string) (string, error) {
	var names []string
	for _, container := range p.Spec.Containers {
		names = append(names, container.Name)
	}
	wanted = cmp.Or(wanted, p.Annotations["kubectl.kubernetes.io/default-container"])
	if wanted == "" && len(names) == 1 {
		return names[0], nil
	}
	if !slices.Contains(names, wanted) {
		return "", fmt.Errorf("set container to one of those of the pod %s: %s", p.Name, strings.Join(names, ", "))
	}
	return wanted, nil
}

func (t *target) String() string { return t.namespace + "/" + t.name }

// checkUID is needed because an exec goes by name, and a stateful set gives a new pod the old one's name.
func (t *target) checkUID(ctx context.Context) error {
	var now corev1.Pod
	err := t.pods("GET").Name(t.name).Timeout(requestLimit).Do(ctx).Into(&now)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the pod %s is gone", t)
	case err != nil:
		return fmt.Errorf("checking the pod %s: %w", t, err)
	case now.UID != t.uid:
		return fmt.Errorf("the pod %s was replaced: its UID was %s, and is now %s", t, t.uid, now.UID)
	}
	return nil
}
