package pod

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/klog/v2"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const requestLimit = 30 * time.Second

// cluster is one namespace of an API server.
type cluster struct {
	config    *rest.Config
	client    *rest.RESTClient
	namespace string
}

// quietly keeps client-go from logging what it also returns.
func quietly(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

func connect(k spec.Kubernetes) (cluster, error) {
	config, err := configure(k)
	if err != nil {
		return cluster{}, err
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return cluster{}, err
	}
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &corev1.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.QPS = "agecask", -1 // one request at a time needs no rate limit
	client, err := rest.RESTClientFor(config)
	return cluster{config, client, k.Namespace}, err
}

func configure(k spec.Kubernetes) (*rest.Config, error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: k.Context}
	if k.Kubeconfig != "" {
		return declaredConfig(k.Kubeconfig, overrides)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("the daemon has none; set kubeconfig, start the daemon with KUBECONFIG, or run it in the cluster")
	}
	return config, err
}

// declaredConfig reads a file that a declaration chose, and that a restore may have
// written. So it may neither run a program nor send another of the host's files.
func declaredConfig(name string, overrides *clientcmd.ConfigOverrides) (*rest.Config, error) {
	text, err := secret.ReadFile(name)
	if err != nil {
		return nil, err
	}
	file, err := clientcmd.Load(text)
	if err != nil || len(file.Clusters) == 0 { // the parser's error may quote the file
		return nil, fmt.Errorf("%s is not a kubeconfig file", name)
	}
	for _, user := range file.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile != "" || user.ClientKey != "" || user.ClientCertificate != "" {
			return nil, fmt.Errorf("%s gets credentials from a program or another file, which only the daemon's own KUBECONFIG may do", name)
		}
	}
	return clientcmd.NewNonInteractiveClientConfig(*file, overrides.CurrentContext, overrides, nil).ClientConfig()
}

func (c cluster) pods(verb string) *rest.Request {
	return c.client.Verb(verb).Namespace(c.namespace).Resource("pods")
}

// executor speaks WebSocket, or else SPDY, as kubectl does.
func (c cluster) executor(exec *url.URL) (remotecommand.Executor, error) {
	websocket, err := remotecommand.NewWebSocketExecutor(c.config, "GET", exec.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(c.config, "POST", exec)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}
