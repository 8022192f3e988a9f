package pipefile

import (
	cassandra "github.com/reel/reel/connect/cassandra/settings"
	elastic "github.com/reel/reel/connect/elastic/settings"
	exec "github.com/reel/reel/connect/exec/settings"
	file "github.com/reel/reel/connect/file/settings"
	kafka "github.com/reel/reel/connect/kafka/settings"
	mongo "github.com/reel/reel/connect/mongo/settings"
	mysql "github.com/reel/reel/connect/mysql/settings"
	postgres "github.com/reel/reel/connect/postgres/settings"
	spark "github.com/reel/reel/connect/spark/settings"
	sqlite "github.com/reel/reel/connect/sqlite/settings"
	"github.com/reel/reel/internal/pipefile/connector"
)

// connectors is the one list of what a URL can name. Messages and the reference page keep its order.
var connectors = []connector.Connector{
	postgres.Connector,
	mysql.Connector,
	sqlite.Connector,
	kafka.Connector,
	mongo.Connector,
	elastic.Connector,
	cassandra.Connector,
	spark.Connector,
	file.Connector,
	exec.Connector,
	stdoutConnector,
}
