package daemon

import (
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func TestAnErrandIsRecoveredAfterItsSourceWasDeleted(t *testing.T) {
	var active queue.Active
	active.Process, active.Intent.Delegation.Errand = "gone", "errand"
	v := &view{
		occupied: map[string]queue.Active{"events": active},
		byName:   map[string]*schedule{"events": {blocked: declared.Undeclared{Kind: spec.KindSource, Name: "events"}}},
	}
	if tasks := planRecoveries(v); len(tasks) != 1 || tasks[0].label().subject.name != "events" {
		t.Fatalf("planned %+v", tasks)
	}
}
