// Command chdb puts ClickHouse's own engine, as the chDB library embeds it,
// behind as much of the HTTP interface as tests need.
//
//	chdb LIBRARY ADDRESS [GRANT]...
//
// It keeps its data in the working directory, and lets in the user "admin" with the password in CHDB_PASSWORD.
// The engine has one user, who has the given grants, or else all.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
)

// The keeper is ClickHouse's in-memory one, which is enough for replicated tables on one server.
const config = `<clickhouse>
	<zookeeper><implementation>testkeeper</implementation></zookeeper>
	<interserver_http_host>127.0.0.1</interserver_http_host>
	<macros><shard>1</shard><replica>one</replica></macros>
	<keeper_map_path_prefix>/maps</keeper_map_path_prefix>
	<s3><use_environment_credentials>false</use_environment_credentials></s3>
	<users_config>config.xml</users_config>
	<profiles><default/></profiles>
	<users><default><password/><networks><ip>::/0</ip></networks><profile>default</profile>%s</default></users>
</clickhouse>`

type server struct {
	options []string

	handleSignals func(enabled int32)
	connect       func(argc int32, argv **byte) *uintptr
	disconnect    func(conn *uintptr)
	query         func(conn uintptr, text string, textLength int, format string, formatLength int) uintptr
	failure       func(result uintptr) string
	buffer        func(result uintptr) *byte
	length        func(result uintptr) int
	free          func(result uintptr)
}

func main() {
	library, err := purego.Dlopen(os.Args[1], purego.RTLD_NOW)
	if err != nil {
		log.Fatal(err)
	}
	grants := ""
	if len(os.Args) > 3 {
		grants = "<grants><query>GRANT " + strings.Join(os.Args[3:], "</query><query>GRANT ") + "</query></grants>"
	}
	dir, err := os.Getwd()
	if err == nil {
		err = os.WriteFile("config.xml", fmt.Appendf(nil, config, grants), 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
	s := &server{options: []string{"clickhouse", "--path=" + filepath.Join(dir, "data"), "--config-file=" + filepath.Join(dir, "config.xml")}}
	purego.RegisterLibFunc(&s.handleSignals, library, "chdb_set_signal_handlers_enabled")
	purego.RegisterLibFunc(&s.connect, library, "chdb_connect")
	purego.RegisterLibFunc(&s.disconnect, library, "chdb_close_conn")
	purego.RegisterLibFunc(&s.query, library, "chdb_query_n")
	purego.RegisterLibFunc(&s.failure, library, "chdb_result_error")
	purego.RegisterLibFunc(&s.buffer, library, "chdb_result_buffer")
	purego.RegisterLibFunc(&s.length, library, "chdb_result_length")
	purego.RegisterLibFunc(&s.free, library, "chdb_destroy_query_result")
	s.handleSignals(0)
	if s.open() == nil { // the engine lives as long as one connection does
		log.Fatal("the engine did not start")
	}
	log.Fatal(http.ListenAndServe(os.Args[2], s))
}

func (s *server) open() *uintptr {
	var argv []*byte
	for _, option := range s.options {
		argv = append(argv, &append([]byte(option), 0)[0])
	}
	return s.connect(int32(len(argv)), &argv[0])
}

func (s *server) run(conn uintptr, statement, format string) (output, failure string) {
	result := s.query(conn, statement, len(statement), format, len(format))
	defer s.free(result)
	return string(unsafe.Slice(s.buffer(result), s.length(result))), s.failure(result)
}

var exceptionCode = regexp.MustCompile(`Code: (\d+)`)

func fail(w http.ResponseWriter, status int, failure string) {
	if code := exceptionCode.FindStringSubmatch(failure); code != nil {
		w.Header().Set("X-ClickHouse-Exception-Code", code[1])
	}
	http.Error(w, failure, status)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); user != "admin" || password != os.Getenv("CHDB_PASSWORD") {
		fail(w, http.StatusForbidden, "Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	parameters, statements, format := r.URL.Query(), []string{}, "TabSeparated"
	if parameters.Has("default_format") {
		format = parameters.Get("default_format")
	}
	if parameters.Has("database") {
		statements = append(statements, fmt.Sprintf("USE %q", parameters.Get("database")))
	}
	if parameters.Has("readonly") {
		statements = append(statements, "SET readonly = "+parameters.Get("readonly"))
	}
	conn := s.open()
	defer s.disconnect(conn)
	var output, failure string
	for _, statement := range append(statements, string(body)) {
		if output, failure = s.run(*conn, statement, format); failure != "" {
			fail(w, http.StatusInternalServerError, failure)
			return
		}
	}
	fmt.Fprint(w, output)
}
