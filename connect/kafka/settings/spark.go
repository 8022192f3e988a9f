package settings

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/spark/engine"
	"github.com/reel/reel/internal/spark/handoff"
)

var jaasEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// sparkAccess says how Spark's Kafka source or sink reaches the cluster, and
// returns the URL's topic. Certificates travel as text, since the executors lack the files.
func (s *cluster) sparkAccess(env *connector.Env) (access handoff.Reading, topic string, err error) {
	u, err := address.Parse(s.URL)
	if err != nil {
		return access, "", err
	}
	seeds := append(strings.FieldsFunc(u.Host, func(r rune) bool { return r == ',' }), s.Brokers...)
	for i, seed := range seeds {
		if !strings.Contains(seed[strings.LastIndexByte(seed, ']')+1:], ":") {
			seeds[i] += ":9092"
		}
	}
	options, secrets := map[string]string{"kafka.bootstrap.servers": strings.Join(seeds, ",")}, map[string]string{}
	access, topic = handoff.Reading{Format: handoff.Kafka, Options: options, Secrets: secrets}, strings.Trim(u.Path, "/")
	protocol := "PLAINTEXT"
	if s.TLS.On {
		protocol, err = "SSL", forJava(&s.TLS, env, options, secrets)
	}
	if password, ok := u.User.Password(); ok {
		mechanism, module := cmp.Or(s.SASL, "plain"), "scram.ScramLoginModule"
		if mechanism == "plain" {
			module = "plain.PlainLoginModule"
		}
		protocol, options["kafka.sasl.mechanism"] = "SASL_"+protocol, strings.ToUpper(mechanism)
		secrets["kafka.sasl.jaas.config"] = fmt.Sprintf(`org.apache.kafka.common.security.%s required username="%s" password="%s";`,
			module, jaasEscapes.Replace(u.User.Username()), jaasEscapes.Replace(password))
	}
	options["kafka.security.protocol"] = protocol
	return access, topic, err
}

// forJava writes the certificates anew, so that a key kept in the same file stays out of options.
func forJava(s *connector.TLS, env *connector.Env, options, secrets map[string]string) error {
	config, err := s.Config(env)
	if err != nil {
		return err
	}
	const certificate = "CERTIFICATE"
	armour := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	if s.CA != "" {
		text, err := s.ReadCA(env)
		if err != nil {
			return err
		}
		options["kafka.ssl.truststore.type"] = "PEM"
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == certificate {
				options["kafka.ssl.truststore.certificates"] += armour(certificate, block.Bytes)
			}
		}
	}
	for _, pair := range config.Certificates {
		key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
		if err != nil {
			return err
		}
		options["kafka.ssl.keystore.type"], secrets["kafka.ssl.keystore.key"] = "PEM", armour("PRIVATE KEY", key)
		for _, der := range pair.Certificate {
			options["kafka.ssl.keystore.certificate.chain"] += armour(certificate, der)
		}
	}
	return nil
}

// truncateFilter tells a truncate by its key and value, which Spark can do in generated
// code and without the headers. A query over a step's records has no way to apply one.
func (s *source) truncateFilter() string {
	then := "raise_error('the topic holds a truncate, which a Spark job cannot apply: " +
		"empty the output yourself if it should follow, and set skip_truncates: true on the source')"
	if s.SkipTruncates {
		then = "false"
	}
	return "CASE WHEN length(value) = 0 AND startswith(key, CAST('" + kafkaheader.TruncatePrefix + "' AS BINARY)) THEN " + then + " ELSE true END"
}

func (s *source) locator(env *connector.Env) (handoff.Locator, error) {
	access, topic, err := s.sparkAccess(env)
	access.Filter = s.truncateFilter()
	return func(_ context.Context, ranges []reel.Range, tasks int) (handoff.Reading, error) {
		if len(ranges) == 0 {
			first := kafkaconn.Partition{Topic: cmp.Or(slices.Concat([]string{topic}, s.Topics)...)}
			ranges = []reel.Range{{Partition: first.String(), From: "0", Until: "0"}}
		}
		type offsets map[string]map[int32]int64
		assigned, from, until := map[string][]int32{}, offsets{}, offsets{}
		for _, r := range ranges {
			p, _ := kafkaconn.ParsePartition(r.Partition)
			if assigned[p.Topic] == nil {
				from[p.Topic], until[p.Topic] = map[int32]int64{}, map[int32]int64{}
			}
			assigned[p.Topic] = append(assigned[p.Topic], p.Number)
			from[p.Topic][p.Number], _ = r.From.Int()
			until[p.Topic][p.Number], _ = r.Until.Int()
		}
		reading := access
		reading.Options = map[string]string{
			"kafka.isolation.level": "read_committed", "failOnDataLoss": "true", "includeHeaders": "true",
			"minPartitions": strconv.Itoa(max(tasks, 1)),
		}
		maps.Copy(reading.Options, access.Options)
		for name, value := range map[string]any{"assign": assigned, "startingOffsets": from, "endingOffsets": until} {
			text, _ := json.Marshal(value) // maps of numbers cannot fail
			reading.Options[name] = string(text)
		}
		return reading, nil
	}, err
}

func (s *sink) Through(env *connector.Env, e *engine.Engine, plain reel.Sink) (reel.Sink, error) {
	access, topic, err := s.sparkAccess(env)
	if err != nil {
		return nil, err
	}
	if route.Varies(topic) {
		return nil, engine.ErrRoutes
	}
	if len(s.Columns) > 0 {
		return nil, errors.New("an engine cannot apply a Kafka sink's columns: cast in its query instead, or remove engine")
	}
	connection, err := s.connection(env)
	if err != nil {
		return nil, err
	}
	client, err := kafkaconn.Open(kafkaconn.Options(connection))
	if err != nil {
		return nil, err
	}
	sink := e.Topic(plain, engine.Topic{Client: client, Layout: kafkaconn.Layout{Partitions: s.Partitions, Replicas: s.Replicas}, Access: access,
		Compression: cmp.Or(s.Compression, "snappy"), Commits: cmp.Or(s.CommitsTopic, kafkaheader.DefaultCommitsTopic)})
	env.Own(sink)
	return sink, nil
}

func (s *source) CheckEngine() error {
	if len(s.Columns) > 0 {
		return errors.New("an engine cannot apply a Kafka source's columns: give from_json the types in its query instead, or remove engine")
	}
	return nil
}
