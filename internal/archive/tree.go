package archive

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

// Tree describes the data of a direct backup: a server's own files, in clear,
// beside the object. A sidecar is too small to list them, so it signs a listing that does.
type Tree struct {
	Objects int64 `json:"objects"`
	Size    int64 `json:"size"`
	// ListingSize and ListingSHA256 are those of the listing.
	ListingSize   int64         `json:"listing_size"`
	ListingSHA256 digest.SHA256 `json:"listing_sha256"`
}

// Tree is what the keys of a direct backup's data start with.
func (s Stem) Tree() string { return string(s) + ".tree/" }

// Listing is the key of the list of those.
func (s Stem) Listing() string { return string(s) + ".tree.list" }

// Direct reports whether the data lies outside the object.
func (c Contents) Direct() bool { return c.Tree != Tree{} }

// StoredSize is the bytes that one copy takes.
func (c Contents) StoredSize() int64 { return c.Size + c.Tree.Size }

// DescribeTree takes the objects' sizes by name. Only names without a line break may be signed.
func DescribeTree(sizes map[string]int64) (_ Tree, listing []byte) {
	tree := Tree{Objects: int64(len(sizes))}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		listing = fmt.Appendf(listing, "%d %s\n", sizes[name], name)
		tree.Size += sizes[name]
	}
	tree.ListingSize, tree.ListingSHA256 = int64(len(listing)), digest.Of(listing)
	return tree, listing
}

// Check compares the objects that are there with the signed ones. It reads the listing only if they differ.
func (t Tree) Check(sizes map[string]int64, readListing func() ([]byte, error)) error {
	found, _ := DescribeTree(sizes)
	if found == t {
		return nil
	}
	listing, err := readListing()
	if err != nil {
		return err
	}
	if digest.Of(listing) != t.ListingSHA256 {
		return fmt.Errorf("%w: its tree has %d objects of %d bytes, and should have %d of %d", ErrDamaged, found.Objects, found.Size, t.Objects, t.Size)
	}
	for line := range strings.Lines(string(listing)) {
		want, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if size, there := sizes[name]; !there {
			return fmt.Errorf("%w: its tree lacks %s", ErrDamaged, name)
		} else if strconv.FormatInt(size, 10) != want {
			return fmt.Errorf("%w: %s in its tree has %d bytes, and should have %s", ErrDamaged, name, size, want)
		}
	}
	return nil // objects that others have added are never read
}
