package reel.feed;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The only class that calls Spark, so that a job without Spark never loads it. */
final class Frames {
    private static final String VIEW = "reel_step_source";

    private Frames() {}

    static Dataset<Row> of(SparkSession spark, JsonNode read, Map<String, String> own) {
        Map<String, String> options = new HashMap<>();
        read.path("options").properties().forEach(option -> options.put(option.getKey(), option.getValue().asText()));
        options.putAll(own);
        List<String> predicates = Json.list(read.path("predicates"), JsonNode::asText);
        String format = read.get("format").asText();
        return switch (format) {
            case "jdbc" -> {
                Properties properties = new Properties();
                properties.putAll(options);
                yield spark.read().jdbc(options.get("url"), options.get("dbtable"), predicates.toArray(String[]::new), properties);
            }
            case "sql" -> {
                // A session lists a folder's files once, and would miss new ones.
                String query = read.get("query").asText();
                spark.sql(query).createOrReplaceTempView(VIEW);
                spark.catalog().refreshTable(VIEW);
                yield spark.sql(query).alias("t").where("(" + String.join(") OR (", predicates) + ")");
            }
            default -> spark.read().format(format).options(options).load().where(read.path("filter").asText("true"));
        };
    }
}
