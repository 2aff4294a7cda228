package daemon

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/crosscheck"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// directWarehouse has its server write into the destination "bucket".
type directWarehouse struct {
	*warehouse
	destination *spec.S3
}

func newDirectWarehouse(t *testing.T) directWarehouse { return newWarehouse(t).direct() }

func (staged *warehouse) direct() directWarehouse {
	w := directWarehouse{staged, staged.minio.NewBucket(staged.t, false)}
	w.bucket(w.destination)
	w.settings.Mode = "direct"
	w.declareSource()
	return w
}

// keys are those of the backups whose ids start with id.
func (w directWarehouse) keys(id string) []string {
	return slices.DeleteFunc(w.minio.Keys(w.t, w.destination.Bucket), func(key string) bool { return !strings.Contains(key, "/"+id) || strings.Contains(key, ".probe") })
}

func (w directWarehouse) unverified() spec.RestoreOptions {
	return spec.RestoreOptions{AllowUnverified: true, Recipients: []string{w.recipient}}
}

func (w directWarehouse) findings() []string {
	report, err := crosscheck.Verify(ctx, w.w, blob.Open)
	w.must(err)
	return append(report.Findings, report.Unchecked...)
}

func TestDirectBackupIsKeptAndPrunedAndNeverProven(t *testing.T) {
	w := newDirectWarehouse(t)
	first := w.backUp(from("events"), to("bucket"), keepLast(1)).Artifact
	second := w.backUp(from("events"), to("bucket"), keepLast(1)).Artifact
	w.schedule("often", from("events"), to("bucket"), paused)
	w.expect(slices.Equal(w.kept(), []string{second}) && len(w.keys(first)) == 0, "kept %v, and the first still has %q", w.kept(), w.keys(first))

	a := w.artifact(second)
	shown := a.Summary()
	w.expect(a.Listed() && !a.Eligible() && !shown.Proven && shown.Direct && shown.ReadBackAt == nil && strings.Contains(*shown.Problem, "neither encrypted nor hashed"), "shown as %+v", shown)
	w.expect(int(a.Facts.Tree.Objects) == len(w.keys(second+".tree/")), "the sidecar has %+v of %q", a.Facts.Tree, w.keys(second))
	w.expect(w.status().Healthy() && len(w.findings()) == 0, "status says %v, and the audit %q", w.status().Problems, w.findings())
	refusal := w.review(second, spec.RestoreOptions{}).Refusal
	w.expect(strings.Contains(refusal, "allow_unverified"), "without the option: %q", refusal)
	w.expectRestores(second, w.unverified())

	w.ask(queue.Request{Kind: queue.Delete, Artifact: second})
	w.once()
	w.expect(len(w.kept())+len(w.keys("")) == 0, "after the deletion: %v, %q", w.kept(), w.keys(""))
}

func TestInspectionFindsAnObjectMissingFromATree(t *testing.T) {
	w := newDirectWarehouse(t)
	declare(w.fixture, spec.Destination{Name: "bucket", S3: w.destination, ScrubEvery: "1s"})
	w.schedule("events", from("events"), to("bucket"))
	w.once()
	id := w.firstRun().Artifact
	key := "prod/" + w.artifact(id).Facts.Stem().Tree() + "data/" + w.settings.Database + "/t/all_1_1_0/data.bin"
	_, err := w.minio.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &w.destination.Bucket, Key: &key})
	w.must(err)
	w.expect(len(w.findings()) == 1, "the audit finds %q", w.findings())
	w.await("an inspection", func() bool { w.once(); return w.artifact(id).Has(catalog.Damaged) })
	w.expect(strings.Contains(w.artifact(id).Copies[0].Reason, "lacks data/"), "the reason is %q", w.artifact(id).Copies[0].Reason)
	w.expect(!w.status().Healthy() && w.review(id, w.unverified()).Refusal != "", "the damaged backup still counts")
}

func TestCancellingADirectBackupDeletesItsTree(t *testing.T) {
	w := newDirectWarehouse(t)
	w.serveHeld(to("bucket"))()
	w.release()
	w.await("the whole tree", func() bool {
		return slices.ContainsFunc(w.keys(""), func(key string) bool { return strings.HasSuffix(key, "/.backup") })
	})
	w.must(ask.Cancel(ctx, w.w, "events", actor))
	w.once()
	w.expectRun(w.firstRun(), queue.Aborted, "")
	w.expect(len(w.kept())+len(w.keys("")) == 0, "left: %v, %q", w.kept(), w.keys(""))
	w.expectCleared()
}

func TestCancellingADirectRestoreDeletesNothing(t *testing.T) {
	w := newDirectWarehouse(t)
	w.serveHeld(to("bucket"))()
	w.release()
	w.once()
	id := w.firstRun().Artifact
	w.expectRun(w.firstRun(), queue.Succeeded, "resumed")
	before := w.keys("")

	w.hold()
	into, stop := w.submit(id, w.unverified()), w.serve()
	w.await("the server", func() bool { return w.waiting.Load() > 0 })
	w.must(ask.Cancel(ctx, w.w, into, actor))
	w.await("the restore's end", func() bool { return w.receipt(into).Ended() })
	stop()
	receipt := w.receipt(into)
	w.expect(receipt.Status == review.Failed && receipt.Touched && w.server.Run(t, "", "EXISTS DATABASE "+into) == "1", "the receipt is %+v", receipt)
	w.expect(slices.Equal(w.keys(""), before), "the destination had %q, and has %q", before, w.keys(""))
	w.expectCleared()
}

func TestDirectModeBlocksWhatItCannotHonour(t *testing.T) {
	w := newDirectWarehouse(t)
	locked := *w.destination
	locked.Prefix, locked.ObjectLock = "locked", &spec.ObjectLock{Mode: "GOVERNANCE", Duration: "1d"}
	declare(w.fixture, spec.Destination{Name: "locked", S3: &locked})
	for want, destinations := range map[string][]string{"exactly one": {"bucket", "main"}, "an s3 one": {"main"}, "object_lock": {"locked"}} {
		w.schedule("events", from("events"), to(destinations...))
		set, err := declared.Load(ctx, w.w)
		w.must(err)
		_, err = set.Job("events")
		w.expect(err != nil && strings.Contains(err.Error(), want), "%v: got %v", destinations, err)
		warnings, err := change.Schedule(ctx, w.w, nil, &spec.Schedule{Name: "events", Source: "events", Destinations: destinations})
		w.expect(len(warnings) == 1 && strings.Contains(warnings[0], want), "%v: a plan warns of %q: %v", destinations, warnings, err)
	}
}
