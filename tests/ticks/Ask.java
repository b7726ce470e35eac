import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Runs queries in Apache Spark on a local catalog, whose folder is the first argument. Times print as seconds. */
public class Ask {
  public static void main(String[] arguments) {
    SparkSession spark = SparkSession.builder()
        .master("local[1]")
        .config("spark.log.level", "WARN")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.shuffle.partitions", "1")
        .config("spark.sql.defaultCatalog", "brp")
        .config("spark.sql.catalog.brp", "org.apache.iceberg.spark.SparkCatalog")
        .config("spark.sql.catalog.brp.type", "jdbc")
        .config("spark.sql.catalog.brp.uri", "jdbc:sqlite:" + arguments[0] + "/catalog.db")
        .config("spark.sql.catalog.brp.warehouse", arguments[0])
        .getOrCreate();
    for (int query = 1; query < arguments.length; query++) {
      for (Row row : spark.sql(arguments[query]).collectAsList()) {
        StringBuilder line = new StringBuilder("row");
        for (int column = 0; column < row.size(); column++) {
          Object value = row.get(column);
          line.append('\t').append(value instanceof java.sql.Timestamp time ? time.getTime() / 1000 : value);
        }
        System.out.println(line);
      }
    }
    spark.stop();
  }
}
