package server

import (
	"mime"
	"net/http"
	"path"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/agecask/terraform-provider-agecask/internal/access"
)

// Attach sets the headers of a download, which is named as an object without its folders.
func Attach(w http.ResponseWriter, key string, size int64) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(key)}))
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
}

// SendBackup answers with a download. If that fails, it breaks the connection
// short of the length that it gave: any words would be taken for the archive's end.
func SendBackup(w http.ResponseWriter, r *http.Request, d access.Download, log hclog.Logger) {
	Attach(w, d.Facts.Key, d.Length)
	control := http.NewResponseController(w)
	_ = control.Flush() // a client that has gone fails the first write too
	if r.Method == http.MethodHead {
		return
	}
	if err := d.Stream(r.Context(), streaming{w, control}); err != nil {
		log.Warn("a download was cut short", "artifact", d.ID, "error", err)
		panic(http.ErrAbortHandler)
	}
}

// streaming lets an answer take any time, as long as the client keeps reading.
type streaming struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func (s streaming) Write(p []byte) (int, error) {
	_ = s.control.SetWriteDeadline(time.Now().Add(patience)) // a writer without deadlines needs none
	return s.w.Write(p)
}
