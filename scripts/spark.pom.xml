<!-- Apache Spark with Iceberg, which scripts/test fetches to run the manual's queries on the tick tables. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>brp</groupId>
  <artifactId>test-spark</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.spark</groupId><artifactId>spark-sql_2.12</artifactId><version>3.5.7</version></dependency>
    <dependency><groupId>org.apache.iceberg</groupId><artifactId>iceberg-spark-runtime-3.5_2.12</artifactId><version>1.10.1</version></dependency>
    <dependency><groupId>org.xerial</groupId><artifactId>sqlite-jdbc</artifactId><version>3.46.1.3</version></dependency>
  </dependencies>
</project>
