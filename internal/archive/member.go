package archive

import (
	"archive/tar"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	manifestName  = "manifest.json"
	indexName     = "index"
	checksumsName = "SHA256SUMS"
	dataDir       = "data/"

	// Root is the name of the directory that holds all data members.
	Root = "."

	xattrRecord  = "SCHILY.xattr."
	sparseRecord = "GNU.sparse."
)

// Type is the kind of a member, as its tar type flag.
type Type byte

// The kinds of member.
const (
	Regular     Type = tar.TypeReg
	HardLink    Type = tar.TypeLink
	Symlink     Type = tar.TypeSymlink
	CharDevice  Type = tar.TypeChar
	BlockDevice Type = tar.TypeBlock
	Directory   Type = tar.TypeDir
	FIFO        Type = tar.TypeFifo
)

var typeNames = map[Type]string{
	Regular: "file", HardLink: "hardlink", Symlink: "symlink", CharDevice: "chardev", BlockDevice: "blockdev", Directory: "dir", FIFO: "fifo",
}

func (t Type) String() string { return typeNames[t] }

// Member is one entry below data/.
type Member struct {
	// Name is relative to data/, and may hold any byte but NUL.
	Name     string
	Type     Type
	Mode     uint32
	UID, GID int
	ModTime  time.Time
	Size     int64
	// Link is a symbolic link's text, or the Name of a hard link's first member.
	Link         string
	Major, Minor uint32
	Xattrs       map[string]string
	// Sparse is set on reading, for a file that was stored without its holes.
	Sparse bool
}

// A PAX key ends at "=", so GNU tar escapes it in the names of attributes.
var (
	escapeXattr   = strings.NewReplacer("%", "%25", "=", "%3D")
	unescapeXattr = strings.NewReplacer("%25", "%", "%3D", "=")
)

func (m Member) header() *tar.Header {
	h := &tar.Header{
		Format: tar.FormatPAX, Typeflag: byte(m.Type), Name: dataDir + m.Name, Linkname: m.Link,
		Mode: int64(m.Mode), Uid: m.UID, Gid: m.GID, ModTime: m.ModTime, Size: m.Size,
		Devmajor: int64(m.Major), Devminor: int64(m.Minor), PAXRecords: map[string]string{},
	}
	switch {
	case m.Name == Root:
		h.Name = dataDir
	case m.Type == Directory:
		h.Name += "/"
	case m.Type == HardLink:
		h.Linkname = dataDir + m.Link
	}
	for name, value := range m.Xattrs {
		h.PAXRecords[xattrRecord+escapeXattr.Replace(name)] = value
	}
	if !utf8.ValidString(m.Name) || !utf8.ValidString(m.Link) {
		h.PAXRecords["hdrcharset"] = "BINARY"
	}
	return h
}

// dataName is the Name of the member that has this name in the tar.
func dataName(tarName string) (string, bool) {
	if tarName == dataDir {
		return Root, true
	}
	return strings.CutPrefix(strings.TrimSuffix(tarName, "/"), dataDir)
}

func memberOf(h *tar.Header) (Member, error) {
	m := Member{
		Type: Type(h.Typeflag), Mode: uint32(h.Mode) & 0o7777, UID: h.Uid, GID: h.Gid, ModTime: h.ModTime, Size: h.Size,
		Link: h.Linkname, Major: uint32(h.Devmajor), Minor: uint32(h.Devminor), Sparse: h.PAXRecords[sparseRecord+"major"] != "",
	}
	var inData bool
	if m.Name, inData = dataName(h.Name); inData && m.Type == HardLink {
		m.Link, inData = dataName(h.Linkname)
	}
	if !inData || typeNames[m.Type] == "" {
		return m, fmt.Errorf("the archive has a member %q that format %d does not allow", h.Name, Format)
	}
	for key, value := range h.PAXRecords {
		if name, ok := strings.CutPrefix(key, xattrRecord); ok {
			if m.Xattrs == nil {
				m.Xattrs = map[string]string{}
			}
			m.Xattrs[unescapeXattr.Replace(name)] = value
		}
	}
	return m, nil
}

var escapeChecksumName = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

// checksumLine is a line as sha256sum writes it.
func checksumLine(sum []byte, tarName string) []byte {
	if escaped := escapeChecksumName.Replace(tarName); escaped != tarName {
		return fmt.Appendf(nil, "\\%x  %s\n", sum, escaped)
	}
	return fmt.Appendf(nil, "%x  %s\n", sum, tarName)
}
