import java.io.IOException;
import java.net.URI;
import java.util.Scanner;

/** Fetches each URL on stdin with the JVM's own proxy and trust store, and prints whether that worked. */
public class OnDemand {
    public static void main(String[] arguments) {
        var input = new Scanner(System.in);
        while (input.hasNextLine()) {
            try {
                URI.create(input.nextLine()).toURL().openStream().close();
                System.out.println("works");
            } catch (IOException error) {
                System.out.println("fails: " + error);
            }
        }
    }
}
