package reel.feed;

import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A folder with the manual's pipeline, which has five items in steps of two. */
abstract class Site {
    @TempDir
    Path dir;

    String file;

    static String pageBlock(String language) throws Exception {
        return Files.readString(Path.of("../../docs/guides/feed.md")).split("```" + language + "\n")[1].split("```")[0];
    }

    static List<Step> drain(Feed feed) throws Exception {
        List<Step> steps = new ArrayList<>();
        feed.untilEmpty().run(steps::add);
        return steps;
    }

    @BeforeEach
    void fill() throws Exception {
        file = Files.writeString(dir.resolve("reel.yaml"), pageBlock("yaml") + "step: {records: 2, interval: 50ms}").toString();
        sql("CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT)");
        sql("INSERT INTO item (name) VALUES ('é😀'), ('b'), ('c'), ('d'), ('e')");
    }

    void sql(String statement) throws Exception {
        try (var db = DriverManager.getConnection("jdbc:sqlite:" + dir.resolve("shop.db"))) {
            db.createStatement().execute(statement);
        }
    }
}
