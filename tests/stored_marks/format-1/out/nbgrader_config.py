import os

c = get_config()
c.CourseDirectory.root = os.path.dirname(os.path.abspath(__file__))
