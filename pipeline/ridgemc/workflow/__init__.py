"""What the user wrote, validated, and its cases."""
