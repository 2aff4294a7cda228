package api

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

type reviewed struct {
	Token   string        `json:"token" jsonschema:"What accepting the restore takes as review."`
	Confirm string        `json:"confirm" jsonschema:"The new name, for a person to type."`
	Text    string        `json:"text" jsonschema:"The review as the command line prints it."`
	Review  review.Review `json:"review"`
}

type acceptance struct {
	RequestID string `json:"request_id" jsonschema:"The idempotency key. Sent again, it returns the first restore and starts nothing."`
	Review    string `json:"review" jsonschema:"The token of a review that this same bearer token made."`
	Confirm   string `json:"confirm" jsonschema:"The new name, exactly as the review has it."`
}

func restoreRoutes() []route {
	return []route{
		taking(route{pattern: "POST /v1/reviews", id: "reviewRestore", summary: "Review a restore; this changes nothing", needs: token.Restore}, makeReview),
		taking(route{pattern: "POST /v1/restores", id: "acceptRestore", summary: "Run a reviewed restore, at most once", needs: token.Restore, status: http.StatusAccepted}, acceptRestore),
		answering(route{pattern: "GET /v1/restores", id: "listRestores", summary: "List restores, in a fixed order that is not that of time", needs: token.Read, query: paged()}, listRestores),
		answering(route{pattern: "GET /v1/restores/{request_id}", id: "getRestore", summary: "Show a restore", needs: token.Read, query: []parameter{waitParameter}},
			func(c *call) (review.Receipt, error) { return c.awaited(c.receipt) }),
		answering(route{pattern: "POST /v1/restores/{request_id}/cancel", id: "cancelRestore", summary: "Stop a restore, waiting or under way", needs: token.Run, status: http.StatusAccepted},
			func(c *call) (review.Receipt, error) {
				receipt, err := c.receipt()
				if err == nil {
					err = c.Cancel(c.ctx, receipt.ID)
				}
				return receipt, err
			}),
	}
}

func makeReview(c *call, wish spec.Restore) (reviewed, error) {
	if err := wish.Validate().Err(); err != nil {
		return reviewed{}, invalid(err)
	}
	r, err := c.Review(c.ctx, wish)
	if err == nil && r.Refusal != "" {
		err = review.Refusal(r.Refusal)
	}
	if err != nil {
		return reviewed{}, err
	}
	encoded, err := r.Token()
	return reviewed{encoded, r.Options.Into, r.Text(), r}, err
}

func acceptRestore(c *call, a acceptance) (review.Receipt, error) {
	r, err := review.ParseToken(a.Review)
	if err := errors.Join(spec.CheckRequestID(a.RequestID), err); err != nil {
		return review.Receipt{}, invalid(err)
	}
	receipt, err := c.Restore(c.ctx, a.RequestID, r, a.Confirm)
	if err == nil {
		c.writer.Header().Set("Location", "/v1/restores/"+url.PathEscape(a.RequestID))
	}
	return receipt, err
}

func (c *call) receipt() (review.Receipt, error) {
	id := c.request.PathValue("request_id")
	receipt, found, err := review.Find(c.ctx, c.Workspace, id)
	if err == nil && !found {
		err = apistore.Failure{Code: apistore.NotFound, Message: fmt.Sprintf("there is no restore with the request id %.256q", id)}
	}
	return receipt, err
}

func listRestores(c *call) (apistore.Page[review.Receipt], error) {
	if c.cursor() != "" && !digest.SHA256(c.cursor()).Valid() {
		return apistore.Page[review.Receipt]{}, invalidf("this is not a cursor of the list of restores")
	}
	return c.page(review.All(c.ctx, c.Workspace, c.cursor()), func(r review.Receipt) (review.Receipt, string, bool) { return r, review.Name(r.ID), true })
}
