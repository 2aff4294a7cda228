package declared

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func diskNamed(name string) spec.Destination {
	return spec.Destination{Name: name, Directory: &spec.Directory{Path: "/srv/" + name}}
}

func TestTheStrictestQuotaOfADeclaredRunnerRefusesANewDeclaration(t *testing.T) {
	ctx, w := t.Context(), newWorkspace(t)
	w.Name = "team"
	for name, limit := range map[string]int{"strict": 2, "lax": 3} {
		_, public, err := keys.NewRunnerKey()
		is(t, err, nil)
		declare(t, w, spec.Runner{Name: name, PublicKey: string(public)})
		is(t, Quota{Destinations: &limit}.Publish(ctx, w, name), nil)
	}
	var writers sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		writers.Go(func() { _, errs[i] = Create(ctx, w, diskNamed(fmt.Sprint("d", i)), "ann") })
	}
	writers.Wait()
	made := fmt.Sprint("d", slices.Index(errs, nil))
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) != 6 {
		t.Fatalf("refused: %v", errs)
	}
	says(t, errs[0], "max_destinations is 2")

	declare(t, w, diskNamed(made))
	is(t, Delete[spec.Destination](ctx, w, made, 2, "ann"), nil)
	declare(t, w, diskNamed("instead"))
	_, err := Create(ctx, w, diskNamed(made), "ann")
	says(t, err, "max_destinations is 2")
	is(t, Delete[spec.Runner](ctx, w, "strict", 1, "ann"), nil)
	declare(t, w, diskNamed(made))
}

func TestAWorkspaceWithoutAQuotaHasLimitsAllTheSame(t *testing.T) {
	ctx, w := t.Context(), newWorkspace(t)
	w.Name = "team"
	declare(t, w, diskNamed("first"))
	dir, _ := store.Path(w)
	dir = filepath.Join(dir, string(Parent[spec.Destination](w)))
	for i := range MaxNames - 1 {
		is(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("d%d.json", i)), []byte("{}"), 0o600), nil)
	}
	_, err := Create(ctx, w, diskNamed("more"), "ann")
	says(t, err, "has used 2000 names")
	declare(t, w, diskNamed("first"))

	is(t, os.WriteFile(filepath.Join(dir, "d0.json"), []byte(strings.Repeat(" ", MaxBytes)), 0o600), nil)
	_, err = Update(ctx, w, diskNamed("first"), 2, "ann")
	says(t, err, "over the limit of 8 MiB")
	is(t, Delete[spec.Destination](ctx, w, "first", 2, "ann"), nil)
}
