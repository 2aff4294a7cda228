package spec

import (
	"fmt"
	"strings"
	"testing"
)

func TestRulesOfPodsCommandsAndHooks(t *testing.T) {
	const named = `"name":"shop", "runner":"db", `
	check[Source](t, named+`"postgres":{"database":"shop", "user":"backup", "kubernetes":{"namespace":"shop", "selector":"app=db"}}`, inBlock("postgres", rules{
		`"kubernetes":null`: ".host: a value is required",
		`"kubernetes":{"selector":"", "owner":"StatefulSet/db"}`: "",
		`"kubernetes":{"selector":"a.io/b in (c, d),!e"}`:        "",
		`"kubernetes":{"selector":$unknown}`:                     "",
		`"kubernetes":{"selector":""}`:                           ".kubernetes: choose the pod",
		`"kubernetes":{"selector":" "}`:                          ".kubernetes.selector:",
		`"kubernetes":{"owner":"db"}`:                            ".kubernetes.owner:",
		`"kubernetes":{"namespace":"../nodes"}`:                  ".kubernetes.namespace:",
		`"kubernetes":{"kubeconfig":"~/.kube/config"}`:           ".kubernetes.kubeconfig:",
		`"exclude_tables":[""]`:                                  ".exclude_tables: an entry is empty",
		`"lock_timeout":"0s"`:                                    ".lock_timeout:",
	}))
	check[Source](t, named+`"command":{"name":"etcd"}`, rules{
		`"before":"sync -f /"`:               "before:",
		`"after":"thaw"`:                     "",
		`"command":{"name":"/bin/dump"}`:     "command.name:",
		`"command":{"database":"q3 report"}`: "",
		`"command":{"database":"--all"}`:     "command.database:",
		`"command":{"database":"a/../b"}`:    "command.database:",
	})
}

func TestNeedsOfASourceInAPod(t *testing.T) {
	in := &Kubernetes{Namespace: "shop", Selector: "app=db", Kubeconfig: "/etc/kubeconfig", Context: "prod"}
	database := Postgres{Host: "db", SSLRootCert: "/in/the/pod.pem"}
	outside := database.Needs().Address
	database.Kubernetes = in
	for want, source := range map[string]Source{
		"[] [/etc/kubeconfig] [] [prod/shop] [] [freeze thaw]": {Before: "freeze", After: "thaw", Postgres: &database},
		"[] [/etc/kubeconfig] [] [prod/shop] [etcd] []":        {Command: &Command{Name: "etcd", Kubernetes: in}},
	} {
		n := source.Needs()
		if got := fmt.Sprint(n.Paths, n.SecretFiles, n.Hosts, n.Namespaces, n.Commands, n.Hooks); got != want || n.Address == outside || !strings.Contains(n.Address, "app=db in namespace shop") {
			t.Errorf("got %s to %s, want %s", got, n.Address, want)
		}
	}
}

func TestOnlyPostgresOutsideAPodTakesJobs(t *testing.T) {
	for want, target := range map[string]Settings{
		"not one transaction":       Postgres{},
		"none is written in a pod":  Postgres{Kubernetes: &Kubernetes{}},
		"files engine has no paral": Files{},
	} {
		if said := fmt.Sprint(RestoreOptions{Into: "copy", Jobs: new(2)}.Review(target, nil)); !strings.Contains(said, want) {
			t.Errorf("got %s, want %q", said, want)
		}
	}
}
