package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	defaultPage = 100
	maxPage     = 1000

	maxWait  = time.Minute
	waitPoll = 200 * time.Millisecond
)

var (
	cursorParameter = parameter{name: "cursor", description: "The `next` of the page before."}
	waitParameter   = parameter{name: "wait", description: fmt.Sprintf("Answer when it has ended, or after this long, such as `30s`. At most %.0fs.", maxWait.Seconds())}
)

// paged adds the parameters of every list to a list's filters.
func paged(filters ...parameter) []parameter {
	return append(filters, cursorParameter, parameter{name: "limit", form: "integer", description: fmt.Sprintf("The most items, from 1 to %d. Defaults to %d.", maxPage, defaultPage)})
}

func (c *call) cursor() string { return c.query.Get("cursor") }

func (c *call) limit() (int, error) {
	limit, err := strconv.Atoi(cmp.Or(c.query.Get("limit"), strconv.Itoa(defaultPage)))
	if err != nil || limit < 1 || limit > maxPage {
		return 0, invalidf("limit must be a number from 1 to %d", maxPage)
	}
	return limit, nil
}

// page takes the first items that show wants. They start after the request's cursor already.
func (c *call) page[T, Shown any](items iter.Seq2[T, error], show func(T) (shown Shown, cursor string, wanted bool)) (apistore.Page[Shown], error) {
	p := apistore.Page[Shown]{Items: []Shown{}}
	limit, err := c.limit()
	if err != nil {
		return p, err
	}
	last := ""
	for item, err := range items {
		if err = cmp.Or(err, c.ctx.Err()); err != nil {
			return p, err
		}
		switch shown, cursor, wanted := show(item); {
		case !wanted:
		case len(p.Items) == limit:
			p.Next = last
			return p, nil
		default:
			p.Items, last = append(p.Items, shown), cursor
		}
	}
	return p, nil
}

// pageByName pages a list that is in order of names, and that may come with store.ErrBadRecord.
func (c *call) pageByName[T any](list []T, listErr error, name func(T) string) (apistore.Page[T], error) {
	if listErr != nil && !errors.Is(listErr, store.ErrBadRecord) {
		return apistore.Page[T]{}, listErr
	}
	items := func(yield func(T, error) bool) {
		for _, item := range list {
			if !yield(item, nil) {
				return
			}
		}
	}
	p, err := c.page(items, func(item T) (T, string, bool) { return item, name(item), name(item) > c.cursor() })
	if listErr != nil {
		p.Skipped = strings.Split(listErr.Error(), "\n")
	}
	return p, err
}

// awaited returns what look finds once it has ended, or when the request's wait is over.
func (c *call) awaited[T interface{ Ended() bool }](look func() (T, error)) (found T, err error) {
	wait, err := cmp.Or(spec.Duration(c.query.Get("wait")), "0s").Parse()
	if err != nil || wait > maxWait {
		return found, invalidf("wait must be a duration such as 30s, of at most %.0fs", maxWait.Seconds())
	}
	waiting, cancel := context.WithTimeout(c.ctx, wait)
	defer cancel()
	for {
		if found, err = look(); err != nil || found.Ended() || queue.Pause(waiting, waitPoll) != nil {
			return found, err
		}
	}
}
