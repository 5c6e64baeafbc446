import java.net.URI;

/** The lab's Java program. It fetches each URL with the JVM's own choice of proxy. */
public class Get {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            var connection = URI.create(url).toURL().openConnection();
            connection.setConnectTimeout(4000);
            connection.getInputStream().close();
        }
    }
}
