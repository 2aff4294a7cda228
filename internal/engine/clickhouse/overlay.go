package clickhouse

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// overlay is an incremental backup on top of a tree, and what the server is asked to restore. It
// has the definitions of the copy, and refers to the tree for the data, which so never has to change.
type overlay struct {
	// objects are the definitions and the index.
	objects map[string][]byte
	// needed are the tree's objects that it refers to.
	needed map[string]bool
	// changes say how the tables differ from the original's.
	changes []string
}

// newOverlay takes the definitions by their objects' names. With only, it has just those tables.
func newOverlay(tree index, treeURL string, definitions map[string]string, only []string, s separation) (overlay, error) {
	o, kept := overlay{objects: map[string][]byte{}, needed: map[string]bool{}}, map[string]bool{}
	x := index{Version: tree.Version, Time: tree.Time, UUID: newUUID(), Base: "S3(" + literal(treeURL) + ")", BaseUUID: tree.UUID}
	for _, f := range tree.Files {
		table := f.table()
		if !isDefinition(f.Name) || len(only) > 0 && table != "" && !slices.Contains(only, table) {
			continue
		}
		statement, ok := definitions[f.object()]
		if !ok {
			return o, fmt.Errorf("the backup lacks %s", f.Name)
		}
		statement, change := s.apply(statement)
		if change != "" {
			o.changes = append(o.changes, fmt.Sprintf("%q %s", table, change))
		}
		if kept[table] = statement != ""; kept[table] {
			sum := sha256.Sum256([]byte(statement)) // the server uses a checksum only to find a file
			o.objects[f.Name] = []byte(statement)
			x.Files = append(x.Files, file{Name: f.Name, Size: int64(len(statement)), Checksum: hex.EncodeToString(sum[:16])})
		}
	}
	for _, table := range only {
		if _, known := kept[table]; !known {
			return o, fmt.Errorf("only: the backup has no table %q", table)
		}
	}
	for _, f := range tree.Files {
		if !isDefinition(f.Name) && kept[f.table()] {
			o.needed[f.object()] = true
			f.InBase, f.Object = f.Size > 0, ""
			x.Files = append(x.Files, f)
		}
	}
	text, err := x.encode()
	o.objects[indexName] = text
	return o, err
}

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
