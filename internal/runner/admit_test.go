package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestAWorkspaceGetsWhatItIsGrantedAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	own := filepath.Join(dir, "team")
	testenv.Must(t, os.Mkdir(own, 0o700))
	testenv.Must(t, os.Symlink(dir, filepath.Join(own, "out")))
	site := &Site{Grant: &host.Grant{
		Workspace: "team", Paths: []string{own}, SecretFiles: []string{own + "/secrets"}, SecretEnv: []string{"OWN"},
		DatabaseHosts: []string{"db:5432"}, Commands: []string{"own"}, Hooks: []string{"own"}, KubernetesNamespaces: []string{"own"},
	}}
	secret := func(s spec.Secret) []spec.PlacedSecret { return []spec.PlacedSecret{{Secret: &s}} }
	granted := spec.Needs{Paths: []string{own, own + "/new/file"}, Hosts: []string{"db:5432"}, Commands: []string{"own"}, Hooks: []string{"own"}, Namespaces: []string{"own"}}
	testenv.Must(t, site.checkGrant(granted, secret(spec.Secret{Env: "OWN"})))
	testenv.Must(t, site.checkGrant(granted, secret(spec.Secret{File: own + "/secrets/db"})))
	for _, c := range []struct {
		want   string
		needs  spec.Needs
		secret spec.Secret
	}{
		{want: "paths", needs: spec.Needs{Paths: []string{dir}}},
		{want: "paths", needs: spec.Needs{Paths: []string{own + "-b"}}},
		{want: "paths", needs: spec.Needs{Paths: []string{own + "/out/new"}}},
		{want: "paths", needs: spec.Needs{Paths: []string{own + "/out/../new"}}},
		{want: "database_hosts", needs: spec.Needs{Hosts: []string{"db:5433"}}},
		{want: "commands", needs: spec.Needs{Commands: []string{"other"}}},
		{want: "hooks", needs: spec.Needs{Hooks: []string{"other"}}},
		{want: "kubernetes_namespaces", needs: spec.Needs{Namespaces: []string{"other"}}},
		{want: "aws_credential_chain", needs: spec.Needs{AWSChain: true}},
		{want: `only the workspace "default"`, needs: spec.Needs{Store: true}},
		{want: "secret_env", secret: spec.Secret{Env: "OTHER"}},
		{want: "secret_files", secret: spec.Secret{File: own + "/other"}},
	} {
		if err := site.checkGrant(c.needs, secret(c.secret)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
		testenv.Must(t, (&Site{}).checkGrant(c.needs, secret(c.secret)))
	}
}

func TestEnginesAreConfinedOutsideTheDefaultWorkspace(t *testing.T) {
	for name, want := range map[string]bool{spec.DefaultWorkspace: false, "team": true} {
		site, err := OpenSite(host.Config{StagingDir: t.TempDir()}, store.Workspace{Name: name}, nil)
		testenv.Must(t, err)
		defer site.Close()
		testenv.Must(t, site.WithEnv(&queue.Notes{}, func(env engine.Env) error {
			if env.Confined != want {
				t.Errorf("%s: confined is %t", name, env.Confined)
			}
			return nil
		}))
	}
}

func TestAGrantAboveTheStoreAndTheStagingDoesNotOpenThem(t *testing.T) {
	dir := t.TempDir()
	s, err := store.OpenDirectory(filepath.Join(dir, "store"))
	testenv.Must(t, err)
	config := host.Config{StagingDir: dir, Grants: []host.Grant{{Workspace: "team", Paths: []string{dir}}}}
	site, err := OpenSite(config, store.Workspace{Store: s, Name: "team"}, []string{dir + "/runner.key"})
	testenv.Must(t, err)
	defer site.Close()
	testenv.Must(t, os.Symlink(dir+"/store/default", dir+"/link"))
	for path, want := range map[string]string{
		dir + "/store/default": "the store", dir + "/link": "the store", site.Staging.Root + "/other": "staging", dir + "/runner.key": "own keys", dir: "", dir + "/stores": "",
	} {
		_, sourceErr := Admit(site, spec.Source{Name: "s", Files: &spec.Files{Path: path}})
		_, destinationErr := Admit(site, spec.Destination{Name: "d", Directory: &spec.Directory{Path: path}})
		for _, err := range []error{sourceErr, destinationErr} {
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", path, err, want)
			}
		}
	}
}
