"""The only code that knows LeRobot's layouts."""
