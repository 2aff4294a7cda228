package store

import (
	"cmp"
	"slices"
	"sync"
)

// shelfSize is the most bytes of records that a Shelf keeps.
const shelfSize = 128 << 20

// Shelf keeps what a BulkReader has fetched, so that it next fetches only what has
// changed. Every use starts from a fresh listing, so nothing on it can be stale.
// Its zero value is ready for use.
type Shelf struct {
	mu      sync.Mutex
	parents map[Key]shelved
	size    int
}

// shelved is never changed once it is on the shelf.
type shelved struct {
	records map[string]Record
	size    int
}

// Fill returns the records of a listing, which has their names and versions, in order of their names.
func (s *Shelf) Fill(parent Key, listed []Record, fetch func(names []string) ([]Record, error)) ([]Record, error) {
	s.mu.Lock()
	known := s.parents[parent].records
	s.mu.Unlock()
	records := make([]Record, 0, len(listed))
	var changed []string
	for _, entry := range listed {
		if record, ok := known[entry.Name]; ok && record.Version == entry.Version {
			records = append(records, record)
		} else {
			changed = append(changed, entry.Name)
		}
	}
	if len(changed) > 0 {
		fetched, err := fetch(changed)
		if err != nil {
			return nil, err
		}
		records = append(records, fetched...)
	}
	if len(changed) > 0 || len(records) != len(known) {
		s.keep(parent, records)
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.Name, b.Name) })
	return records, nil
}

func (s *Shelf) keep(parent Key, records []Record) {
	next := shelved{records: make(map[string]Record, len(records))}
	for _, record := range records {
		next.records[record.Name] = record
		next.size += len(record.Name) + len(record.Version) + len(record.Data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size -= s.parents[parent].size
	delete(s.parents, parent)
	if len(records) == 0 || next.size > shelfSize {
		return
	}
	if s.parents == nil || s.size+next.size > shelfSize {
		s.parents, s.size = map[Key]shelved{}, 0
	}
	s.parents[parent] = next
	s.size += next.size
}
