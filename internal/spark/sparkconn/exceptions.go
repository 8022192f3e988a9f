package sparkconn

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

// exceptions are a JVM's exception and its causes, from the outermost on.
type exceptions []*wire.CausesResponse_Exception

var (
	// appendix matches where a message goes on with a stack, a plan or an excerpt of SQL.
	appendix   = lazyPattern(`\n\s+at \S+\(|\nThis stopped SparkContext|\n\S+\(\w+\.(?:java|scala)[:)]|\n== (?:SQL|DataFrame)|;\n|\n+Driver stacktrace:|\n+JVM stacktrace:`)
	position   = lazyPattern(`\n== SQL.*?((?:of VIEW \S+ )?\(line \d+, position \d+\)) ==`)
	taskPrefix = lazyPattern(`^Job aborted due to stage failure: Task .*? most recent failure: Lost task .*?\): `)
)

// longestMessage bounds one exception's text, which may quote a whole row.
const longestMessage = 1000

// summary is the outermost message and, if it adds to that, the innermost.
func (chain exceptions) summary(s *secrets) string {
	outer, inner := gist(chain[0], s), gist(chain[len(chain)-1], s)
	if strings.Contains(outer, inner) {
		return outer
	}
	return strings.TrimSuffix(outer, ".") + ": " + inner
}

func gist(e *wire.CausesResponse_Exception, s *secrets) string {
	whole := s.hide(e.Message) // before anything is cut, which could leave half of a secret
	text := taskPrefix().ReplaceAllString(appendix().Split(whole, 2)[0], "a task failed: ")
	if text = oneLine(text); len(text) > longestMessage {
		text = strings.ToValidUTF8(text[:longestMessage], "") + "…"
	}
	if at := position().FindStringSubmatch(whole); at != nil {
		text += " " + at[1]
	}
	if text == "" && len(e.Classes) > 0 {
		return e.Classes[0]
	}
	return text
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (chain exceptions) has(classes ...string) bool {
	return slices.ContainsFunc(chain, func(e *wire.CausesResponse_Exception) bool {
		return slices.ContainsFunc(e.Classes, func(class string) bool { return slices.Contains(classes, class) })
	})
}

// outage matches what databases say when waiting can help. Their SQL states do not
// reach the client.
var outage = lazyPattern(`(?i)the database system is|terminating connection|too many (?:clients|connections)|` +
	`connection slots|deadlock|lock wait timeout|could not serialize|canceling statement|server shutdown|` +
	`connection (?:has been|is) closed|read-only (?:transaction|option)|execution was interrupted|no space left|is full`)

// lastingStates are the classes of SQL state that blame the statement or its data.
var lastingStates = []string{"07", "0A", "21", "22", "23", "28", "2B", "38", "39", "3F", "42", "44", "46", "54", "F0", "P0"}

// clusterOutage matches what Spark says when it loses a part of itself, or a job is ended from outside.
var clusterOutage = lazyPattern(`ExecutorLostFailure|FetchFailed|SparkContext (?:was|has been) shut ?down|stopped SparkContext|` +
	`Master removed our application|OPERATION_CANCELED|No space left`)

func (chain exceptions) says(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(chain, func(e *wire.CausesResponse_Exception) bool { return pattern.MatchString(e.Message) })
}

func (chain exceptions) fromDatabase() bool {
	return chain.has("java.sql.SQLException") && !chain.has("org.apache.spark.SparkSQLException")
}

// isOutage is asked first, because Spark reports a database that is down as an error
// of analysis. Without its causes, such an error has only the state HV000 to show.
func (chain exceptions) isOutage(sqlState string) bool {
	switch {
	case chain.has("java.net.SocketException", "java.net.UnknownHostException", "java.io.InterruptedIOException",
		"java.sql.SQLTransientException", "java.sql.SQLRecoverableException",
		"org.apache.kafka.common.errors.RetriableException"):
		return true
	case chain.fromDatabase():
		return chain.has("java.io.IOException") || chain.says(outage())
	}
	return !chain.permanent(sqlState) && (sqlState == "HV000" || strings.HasPrefix(sqlState, "08") || chain.says(clusterOutage()))
}

// permanent is for what is no outage.
func (chain exceptions) permanent(sqlState string) bool {
	return chain.fromDatabase() || len(sqlState) == 5 && slices.Contains(lastingStates, sqlState[:2]) ||
		chain.has("org.apache.spark.sql.AnalysisException", "java.lang.IllegalArgumentException",
			"java.lang.UnsupportedOperationException", "java.lang.ClassNotFoundException",
			"org.apache.spark.sql.connect.common.InvalidPlanInput", "org.apache.kafka.common.config.ConfigException",
			"org.apache.kafka.common.errors.AuthenticationException", "org.apache.kafka.common.errors.AuthorizationException",
			"org.apache.kafka.common.errors.RecordTooLargeException", "org.apache.kafka.common.errors.InvalidTopicException")
}

// packages is by the name of a data source or of a JDBC URL's scheme. VERSION is Spark's own.
var packages = map[string]string{
	"kafka":      "org.apache.spark:spark-sql-kafka-0-10_2.13:VERSION",
	"avro":       "org.apache.spark:spark-avro_2.13:VERSION",
	"delta":      "io.delta:delta-spark_2.13",
	"mongodb":    "org.mongodb.spark:mongo-spark-connector_2.13",
	"postgresql": "org.postgresql:postgresql",
	"mysql":      "com.mysql:mysql-connector-j",
	"mariadb":    "org.mariadb.jdbc:mariadb-java-client",
	"sqlite":     "org.xerial:sqlite-jdbc",
	"sqlserver":  "com.microsoft.sqlserver:mssql-jdbc",
	"oracle":     "com.oracle.database.jdbc:ojdbc11",
}

var (
	// Spark takes FORMAT.`PATH` for a table if it does not know the format.
	missingSource = lazyPattern(`Failed to find (?:the )?data source: ([\w.-]*\w)|` + "The table or view `(\\w+)`\\.`[^`]*/")
	jdbcScheme    = lazyPattern(`jdbc:(\w+):`)
)

// missingPackage says what to add to the cluster, if the failure is for want of a jar.
func (chain exceptions) missingPackage(request proto.Message, version string) string {
	name := ""
	for _, e := range chain {
		if source := missingSource().FindStringSubmatch(e.Message); source != nil {
			name = source[1] + source[2]
			break
		}
		noClass := exceptions{e}.has("java.lang.ClassNotFoundException") && strings.HasSuffix(e.Message, "Driver")
		if noClass || strings.HasPrefix(e.Message, "No suitable driver") {
			sent, _ := proto.Marshal(request) // it has been marshalled before
			schemes := jdbcScheme().FindAllSubmatch(sent, -1)
			name = "this JDBC driver"
			for _, scheme := range schemes {
				if len(schemes) == 1 || strings.Contains(e.Message, string(scheme[1])) {
					name = string(scheme[1])
				}
			}
		}
	}
	if name == "" {
		return ""
	}
	missing := strings.Replace(cmp.Or(packages[strings.ToLower(name)], "that provides "+name), "VERSION", version, 1)
	return fmt.Sprintf("add the package %s to the Spark Connect server, with --packages or --jars", missing)
}
