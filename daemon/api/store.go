package api

import (
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// storeRoutes are for the provider and the command line. What each needs depends on the key.
func storeRoutes() []route {
	key := parameter{name: "key", required: true, description: "The record's key."}
	parent := parameter{name: "parent", required: true, description: "The key above the records."}
	expected := parameter{name: "expected", description: "The version that the record has now. Left out, there must be none."}
	return []route{
		answering(route{pattern: "GET " + apistore.RecordPath, id: "getRecord", summary: "Read a record of the store", needs: token.Read, query: []parameter{key}},
			func(c *call) (apistore.Record, error) {
				record, err := c.Record(c.ctx, store.Key(c.query.Get("key")))
				return apistore.Record(record), err
			}),
		answering(route{pattern: "GET " + apistore.NamesPath, id: "listNames", summary: "List the names below a key of the store", needs: token.Read, query: []parameter{parent}},
			func(c *call) ([]string, error) {
				names, err := c.Names(c.ctx, store.Key(c.query.Get("parent")))
				return append([]string{}, names...), err
			}),
		answering(route{pattern: "GET " + apistore.RecordsPath, id: "listRecords", summary: "Read the records below a key of the store", needs: token.Read, query: []parameter{parent, cursorParameter}}, listRecords),
		answering(route{
			pattern: "PUT " + apistore.RecordPath, id: "putRecord", summary: "Write a client's record, with the role that its meaning takes", needs: token.Write,
			query: []parameter{key, expected}, body: reflect.TypeFor[json.RawMessage](), status: http.StatusNoContent,
		}, func(c *call) (nothing, error) {
			data, err := c.read(store.MaxRecordSize)
			if err == nil {
				err = c.Put(c.ctx, store.Key(c.query.Get("key")), data, store.Version(c.query.Get("expected")))
			}
			return nothing{}, err
		}),
	}
}

func listRecords(c *call) (apistore.Page[apistore.Record], error) {
	p := apistore.Page[apistore.Record]{Items: []apistore.Record{}}
	records, more, err := c.Records(c.ctx, store.Key(c.query.Get("parent")), c.cursor())
	for _, record := range records {
		p.Items = append(p.Items, apistore.Record(record))
	}
	if more {
		p.Next = records[len(records)-1].Name
	}
	return p, err
}
