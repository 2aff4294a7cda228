package clickhouse

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
)

// indexName is the file in which the server lists a backup. It writes it last.
const indexName = ".backup"

type index struct {
	XMLName xml.Name `xml:"config"`
	Version string   `xml:"version"`
	Time    string   `xml:"timestamp"`
	UUID    string   `xml:"uuid"`
	// Base is the backup that holds the files which are InBase.
	Base     string `xml:"base_backup,omitempty"`
	BaseUUID string `xml:"base_backup_uuid,omitempty"`
	Files    []file `xml:"contents>file"`
}

type file struct {
	Name     string `xml:"name"`
	Size     int64  `xml:"size"`
	Checksum string `xml:"checksum,omitempty"`
	InBase   bool   `xml:"use_base,omitempty"`
	// Object is set for a file that is stored once, under the name of an equal one.
	Object    string `xml:"data_file,omitempty"`
	Encrypted bool   `xml:"encrypted_by_disk,omitempty"`
}

func (f file) object() string { return cmp.Or(f.Object, f.Name) }

// isDefinition holds for the CREATE statements: metadata/DATABASE.sql and metadata/DATABASE/TABLE.sql.
func isDefinition(name string) bool { return strings.HasPrefix(name, "metadata/") }

// table is the table that a file belongs to, or empty for the database's definition. A data file is data/DATABASE/TABLE/….
func (f file) table() string {
	parts := strings.SplitN(f.Name, "/", 4)
	if len(parts) < 3 {
		return ""
	}
	name, _ := url.PathUnescape(strings.TrimSuffix(parts[2], ".sql")) // the server escapes all but letters, digits and _
	return name
}

func parseIndex(r io.Reader) (index, error) {
	var x index
	if err := xml.NewDecoder(r).Decode(&x); err != nil {
		return x, fmt.Errorf("reading the backup's %s: %w", indexName, err)
	}
	if len(x.Files) == 0 || x.UUID == "" || x.Base != "" {
		return x, errors.New("the backup's " + indexName + " does not describe a whole backup")
	}
	for _, f := range x.Files {
		for _, name := range []string{f.Name, f.object()} {
			if !staysInside(name) {
				return x, fmt.Errorf("the backup's %s lists %q, which is not a path inside the backup", indexName, name)
			}
		}
	}
	return x, nil
}

// staysInside holds for a name that can follow a prefix in a key, and be one line of a tree's listing.
func staysInside(name string) bool {
	return name != "" && name[0] != '/' && !strings.Contains("/"+name+"/", "/../") && !strings.Contains(name, "\n")
}

func (x index) encode() ([]byte, error) {
	var text bytes.Buffer
	err := xml.NewEncoder(&text).Encode(x)
	return text.Bytes(), err
}

// check holds a tree against its index: it has every object at its size, and no other.
func (x index) check(sizes map[string]int64) error {
	wanted := map[string]bool{indexName: true}
	for _, f := range x.Files {
		if f.Size == 0 { // these are not stored
			continue
		}
		if size := sizes[f.object()]; size != f.Size {
			return fmt.Errorf("%s has %d bytes, and the server wrote %d", f.object(), size, f.Size)
		}
		wanted[f.object()] = true
	}
	if len(sizes) != len(wanted) {
		return fmt.Errorf("it has %d objects, and its index lists %d", len(sizes), len(wanted))
	}
	return nil
}
